//! Values come back exactly, or are refused by name.

use std::collections::BTreeMap;

use sagaline::{Filter, Invalid, Limits, Value};
use serde::{Deserialize, Serialize};

use crate::support::*;

/// Passes a value through an input, a step, a replay and an output.
async fn through_a_replay<T: Value + Clone + Sync>(value: T) -> Result<T, CallError> {
    let (rig, echo) = (Rig::new(), Saga::<T, T>::new("echo"));
    let body = async |mut cx: Cx<World>, value: T| {
        let output = cx.step("echo", async |_| Ok(value.clone())).await?;
        cx.sleep("park", 2 * SECOND).await.map(|()| output)
    };
    rig.open(|builder| builder.saga(echo, body)).await.run(echo, value).await
}

#[tokio::test(start_paused = true)]
async fn finite_doubles_replay_bit_for_bit() {
    let mut state = 0x5eed_u64;
    let random = std::iter::repeat_with(|| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        f64::from_bits(state)
    });
    let doubles: Vec<f64> =
        random.filter(|x| x.is_finite()).take(10_000).chain([-0.0, f64::MIN_POSITIVE, 5e-324, f64::MAX]).collect();
    let bits = |doubles: &[f64]| doubles.iter().map(|x| x.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&through_a_replay(doubles.clone()).await.unwrap()), bits(&doubles));
}

#[tokio::test(start_paused = true)]
async fn large_integers_and_nul_come_back_exactly() {
    let value = ((1_u64 << 53) + 1, i64::MIN, u64::MAX, u128::MAX, "a\0b null".to_owned());
    assert_eq!(through_a_replay(value.clone()).await.unwrap(), value);
}

#[tokio::test(start_paused = true)]
async fn a_number_that_is_not_finite_fails_its_step_at_once_and_never_becomes_null() {
    const FLOAT: Saga<usize, ()> = Saga::new("float");
    async fn float(mut cx: Cx<World>, which: usize) -> Result<()> {
        let bad = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][which % 3];
        let retry = Retry::constant(DAY);
        match which / 3 {
            0 => cx.step("rate", async |_| Ok(bad)).retry(retry).await.map(drop),
            1 => cx.step("rate", async |_| Ok(Some(bad as f32))).retry(retry).await.map(drop),
            _ => cx
                .step("rate", async |_| Ok(BTreeMap::from([("eur".to_owned(), vec![None, Some(bad)])])))
                .await
                .map(drop),
        }
    }
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(FLOAT, float)).await;
    for which in 0..9 {
        let path = if which < 6 { "stored: " } else { "at `eur[1]`" };
        assert_says(engine.run(FLOAT, which).await.unwrap_err(), &["step `rate` failed", path, "has no form in JSON"]);
    }
    assert_eq!(through_a_replay(Some(f64::NAN)).await.unwrap_err().kind(), CallErrorKind::Invalid);
}

#[tokio::test(start_paused = true)]
async fn law_2_steps_with_empty_outputs_never_run_again() {
    async fn give<T: Value + Default>(cx: &mut Cx<World>, name: &str) -> Result<T> {
        let world = cx.app();
        let output = cx.step(name, async |attempt| world.call(name, &attempt).await.map(|_| T::default())).await?;
        cx.sleep("park", 2 * SECOND).await.map(|()| output)
    }
    async fn body(mut cx: Cx<World>) -> Result<()> {
        give::<()>(&mut cx, "unit").await?;
        assert_eq!(give::<Option<u8>>(&mut cx, "none").await?, None);
        assert_eq!(give::<String>(&mut cx, "text").await?, "");
        assert!(give::<Vec<u8>>(&mut cx, "list").await?.is_empty());
        Ok(())
    }
    let rig = Rig::new();
    let mut process = rig.with(body).await;
    process.go().await;
    for name in ["unit", "none", "text", "list"] {
        rig.world.until_called(name).await;
        until_status(&process.last_run().await, Status::Parked).await;
        process.crash().await;
        process = rig.with(body).await;
    }
    process.last_run().await.result().await.unwrap();
    assert_eq!(rig.world.calls(), ["unit", "none", "text", "list"]);
}

#[tokio::test(start_paused = true)]
async fn law_11_a_body_gets_values_as_decoded_on_its_first_execution_too() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Lossy {
        #[serde(skip)]
        cached: u8,
    }
    const LOSSY: Saga<Lossy, (u8, u8)> = Saga::new("lossy");
    let body = async |mut cx: Cx<World>, input: Lossy| {
        Ok((input.cached, cx.step("a", async |_| Ok(Lossy { cached: 2 })).await?.cached))
    };
    let rig = Rig::new();
    assert_eq!(
        rig.open(|builder| builder.saga(LOSSY, body)).await.run(LOSSY, Lossy { cached: 1 }).await.unwrap(),
        (0, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn nul_is_stored_in_diagnostics_and_refused_in_identifiers_and_the_batch_commits() {
    const NUL: Saga<u8, ()> = Saga::new("nul");
    async fn nul(mut cx: Cx<World>, how: u8) -> Result<()> {
        match how {
            0 => cx.step("a", async |_| Err(Error::permanent("x\0y"))).await,
            1 => cx.step("a", async |_| panic!("x\0y")).await,
            2 => plain(&mut cx, "x\0y").await.map(drop),
            3 => cx.emit("x\0y", &1),
            _ => plain(&mut cx, "fine").await.map(drop),
        }
    }
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(NUL, nul)).await;
    let start = |how| engine.start(NUL, how);
    let bad_labels =
        [start(4).key("x\0y"), start(4).tenant("x\0y"), start(4).actor("x\0y"), start(4).metadata("x\0y", "")];
    let runs = engine.start_batch((0..5).map(start).chain(bad_labels)).await;
    let failure = async |how: usize| runs[how].as_ref().unwrap().result().await.unwrap_err().failure().unwrap().clone();
    assert_eq!(failure(0).await.message(), "x\0y");
    assert_eq!(failure(1).await.message(), "panicked: x\0y");
    assert_says(failure(2).await, &["step name", "U+0000"]);
    assert_says(failure(3).await, &["event type", "U+0000"]);
    runs[4].as_ref().unwrap().result().await.unwrap();
    runs[5..].iter().for_each(|run| assert_says(run.as_ref().unwrap_err(), &["x\\u{0}y", "U+0000"]));
    assert_eq!(rig.world.calls(), ["fine"]);
}

#[tokio::test(start_paused = true)]
async fn bad_input_is_refused_with_its_path_and_leaves_nothing_behind() {
    #[derive(Serialize, Deserialize)]
    struct Order {
        lines: Vec<Line>,
    }
    #[derive(Serialize, Deserialize)]
    struct Line {
        cents: i64,
    }
    const PAY: Saga<Order, ()> = Saga::new("pay");
    let checked = PAY.check_input(|order| match order.lines.iter().position(|line| line.cents <= 0) {
        Some(index) => Err(Invalid::new(format!("lines[{index}].cents"), "must be positive")),
        None => Ok(()),
    });
    let rig = Rig::new();
    let limits = Limits { value_bytes: 1_000, ..Limits::default() };
    let engine = rig.open(|builder| builder.limits(limits).saga(checked, async |_, _| Ok(()))).await;
    let order = |cents, lines| Order { lines: (0..lines).map(|_| Line { cents }).collect() };
    let path = |error: CallError| error.invalid_input().unwrap().path().to_owned();

    assert_eq!(path(engine.run(PAY, order(0, 1)).await.unwrap_err()), "lines[0].cents");
    assert_eq!(
        path(engine.start_json("pay", r#"{"lines":[{"cents":1},{"cents":-1}]}"#).await.unwrap_err()),
        "lines[1].cents"
    );
    assert_eq!(
        path(engine.start_json("pay", r#"{"lines":[{"cents":1},{"cents":"9"}]}"#).await.unwrap_err()),
        "lines[1].cents"
    );
    assert_says(engine.start_json("pay", r#"{"lines":[]} x"#).await.unwrap_err(), &["trailing characters"]);
    assert_says(engine.start_json("pay", &"[".repeat(900)).await.unwrap_err(), &["the input of `pay` is invalid"]);
    assert_says(engine.start(PAY, order(1, 100)).await.unwrap_err(), &["over the limit of 1000 (`value_bytes`)"]);
    assert_says(engine.start(PAY, order(1, 1)).key("k".repeat(513)).await.unwrap_err(), &["513 bytes", "`name_bytes`"]);
    assert_says(engine.start(PAY, order(1, 1)).key("").await.unwrap_err(), &["the key is empty"]);
    assert_says(
        engine.start(PAY, order(1, 1)).metadata("a", "x".repeat(4_096)).await.unwrap_err(),
        &["`metadata_bytes`"],
    );
    assert!(engine.list(Filter::default()).await.unwrap().runs.is_empty());

    engine.start_json("pay", "\r\n{ \"lines\": [ {\"cents\": 1} ] }\r\n").await.unwrap().result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn users_text_stays_text_in_errors_and_trails() {
    let rig = Rig::new();
    let engine = rig
        .with(async |mut cx| cx.step("a\x1b[2J\nb", async |_| Err(Error::permanent("c\x1b]0;\u{202e}\r"))).await)
        .await;
    let run = engine.run(SAGA, ()).key("k\x07").handle().await.unwrap();
    for text in [run.trail().await.unwrap().to_string(), run.result().await.unwrap_err().to_string()] {
        assert_says(&text, &[r"a\u{1b}[2J\nb", r"c\u{1b}]0;\u{202e}\r"]);
        assert!(!text.contains(['\x1b', '\x07', '\r', '\u{202e}']));
    }
}
