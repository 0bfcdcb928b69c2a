//! The awkward ways to write a saga must compile, inside a spawned task, and work.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use sagaline::{Action, Attempt, Engine};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Serialize, Deserialize)]
struct Order {
    customer: String,
    lines: Vec<String>,
}

async fn shout(text: &str) -> Result<String> {
    Ok(text.to_uppercase())
}

async fn consume(text: String) -> Result<usize> {
    Ok(text.len())
}

async fn helper(cx: &mut Cx<()>, line: &str) -> Result<String> {
    cx.step(format!("line {line}"), |_| shout(line)).undo(|_, _, _| async { Ok(()) }).await
}

async fn generic_helper<A: Send + Sync + 'static, T: sagaline::Value + Clone + Sync>(
    cx: &mut Cx<A>,
    value: &T,
) -> Result<T> {
    cx.step("echo", |_| async { Ok(value.clone()) }).await
}

async fn awkward(mut cx: Cx<()>, order: Order) -> Result<Vec<String>> {
    let borrowed: &str = &order.customer;
    let mut out = vec![cx.step("str", |_| shout(borrowed)).await?];

    let shared = Arc::new("arc".to_owned());
    out.push(cx.step("arc", |_| shout(&shared)).await?);
    let for_undo = shared.clone();
    let moved = cx.step("moved arc", move |_| {
        let shared = shared.clone();
        async move { shout(&shared).await }
    });
    out.push(
        moved
            .undo(move |_, _, _| {
                std::future::ready(if for_undo.is_empty() { Err(Error::permanent("no")) } else { Ok(()) })
            })
            .await?,
    );

    let owned = String::from("owned");
    out.push(cx.step("string", |_| consume(owned.clone())).await?.to_string());
    out.push(cx.step("async closure", async |attempt| Ok(format!("{owned} {}", attempt.number()))).await?);

    let mut calls = 0;
    let counted = cx.step("mutable capture", |_| {
        calls += 1;
        async { Ok(()) }
    });
    counted.await?;
    out.push(calls.to_string());

    for line in order.lines.iter().map(|line| line.trim()) {
        out.push(helper(&mut cx, line).await?);
    }
    out.push(generic_helper(&mut cx, &order.customer).await?);
    out.push(cx.scope("borrowing scope", async |mut cx| helper(&mut cx, borrowed).await).await?);
    Ok(out)
}

#[tokio::test(flavor = "multi_thread")]
async fn steps_borrow_move_loop_and_go_through_helpers() {
    const AWKWARD: Saga<Order, Vec<String>> = Saga::new("awkward");
    let spawned = tokio::spawn(async {
        let engine = Engine::builder(()).saga(AWKWARD, awkward).open(":memory:").await.unwrap();
        let order = || Order { customer: "ann".into(), lines: vec![" a".into(), "b ".into()] };
        let queued =
            engine.start_batch([1, 2].iter().map(|key| engine.start(AWKWARD, order()).key(key.to_string()))).await;
        (engine.run(AWKWARD, order()).await.unwrap(), queued[1].as_ref().unwrap().result().await.unwrap())
    });
    let (ran, queued) = spawned.await.unwrap();
    assert_eq!(ran, ["ANN", "ARC", "ARC", "5", "owned 1", "1", "A", "B", "ann", "ANN"]);
    assert_eq!(ran, queued);
}

#[tokio::test(start_paused = true)]
async fn question_mark_takes_any_error_and_keeps_its_causes() {
    const FAIL: Saga<u8, u8> = Saga::new("fail");
    async fn fail(mut cx: Cx<World>, how: u8) -> Result<u8> {
        match how {
            0 => cx.step("parse", |_| async { Ok("x".parse::<u8>()?) }).await,
            1 => cx.step("anyhow", |_| async { Ok("x".parse::<u8>().context("reading the count")?) }).await,
            2 => Ok(Err::<u8, Box<dyn std::error::Error + Send + Sync>>("boxed".into())?),
            _ => Ok(None.ok_or("plain text")?),
        }
    }
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(FAIL, fail)).await;
    let expected = ["step `parse` failed: invalid digit", "reading the count: invalid digit", "boxed", "plain text"];
    for (how, text) in (0..).zip(expected) {
        let error: anyhow::Error = engine.run(FAIL, how).await.unwrap_err().into();
        assert_says(error, &["was compensated", text]);
    }
}

#[tokio::test(start_paused = true)]
async fn bodies_and_attempts_know_their_run() {
    const WHO: Saga<(), Vec<String>> = Saga::new("who");
    async fn who(mut cx: Cx<World>, (): ()) -> Result<Vec<String>> {
        let of_body = format!("{} {} {:?}", cx.run_id(), cx.tenant(), cx.actor());
        let describe =
            async |attempt: Attempt| Ok(format!("{} {} {:?}", attempt.run_id(), attempt.tenant(), attempt.actor()));
        Ok(vec![of_body, cx.step("ask", describe).await?, format!("{:?}", cx.metadata())])
    }
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(WHO, who)).await;
    let run = engine.tenant("acme").actor("ann").metadata("a", "1").start(WHO, ()).metadata("b", "2").await.unwrap();
    let identity = format!("{} acme Some(\"ann\")", run.id());
    let labels = format!("{:?}", BTreeMap::from([("a", "1"), ("b", "2")]));
    assert_eq!(run.result().await.unwrap(), [identity.clone(), identity, labels]);
}

#[tokio::test(start_paused = true)]
async fn an_action_brings_its_undo_and_policy_to_a_saga_and_is_a_plain_call_outside() {
    fn hold() -> Action<World, String, String> {
        Action::new("hold", |world: Arc<World>, seat: String, attempt| async move { world.call(&seat, &attempt).await })
            .retry(Retry::constant(MS))
            .undo(|world, seat, attempt| async move { world.call(&format!("free {seat}"), &attempt).await.map(drop) })
    }
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        cx.act(&hold(), "12A".into()).await?;
        cx.act(&hold(), "12B".into()).retry(Retry::NEVER).await.map(drop)
    });
    rig.world.fails_once("12A", Error::retryable("busy"));
    rig.world.fails("12B");
    assert_says(engine.await.run(SAGA, ()).await.unwrap_err(), &["step `hold#2` failed: no 12B"]);
    assert_eq!(rig.world.calls(), ["12A", "12A", "12B", "free 12A"]);

    let app = Arc::new(rig.world.clone());
    assert_eq!(hold().call(app.clone(), "1C".into()).await.unwrap(), "1C");
    assert_eq!(hold().call(app, "12B".into()).await.unwrap_err().message(), "no 12B");
    assert_eq!(rig.world.calls()[4..], ["1C", "12B"]);
}
