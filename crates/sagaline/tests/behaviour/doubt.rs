//! Law 7: doubt is never reported as clean.

use sagaline::{Limits, Step};

use crate::support::*;

fn voidable<'a, T: sagaline::Value>(step: Step<'a, World, T>) -> Step<'a, World, T> {
    step.undo_unsure(|world, key, attempt| async move { world.call(&format!("void {key}"), &attempt).await.map(drop) })
}

fn charge(cx: &mut Cx<World>) -> Step<'_, World, String> {
    undoable(cx, "charge").timeout(5 * SECOND).retry(Retry::constant(MS).attempts(3))
}

/// The first attempt takes effect and then ends in each of the ways that leave doubt. The others are refused.
async fn in_each_doubt<Fut>(body: fn(Cx<World>) -> Fut, check: impl Fn(&World, CallError))
where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    for way in ["timeout", "unsure", "panic", "crash"] {
        let rig = Rig::new();
        match way {
            "unsure" => rig.world.fails_once("charge", Error::retryable("no reply").unsure()),
            "panic" => rig.world.panics("charge"),
            _ => rig.world.hangs_once("charge"),
        }
        let mut process = rig.with(body).await;
        process.go().await;
        rig.world.until_called("charge").await;
        rig.world.fails("charge");
        if way == "crash" {
            process.crash().await;
            process = rig.with(body).await;
        }
        check(&rig.world, process.last_run().await.result().await.unwrap_err());
    }
}

#[tokio::test(start_paused = true)]
async fn law_7_a_step_in_doubt_with_only_an_undo_fails_the_run_even_if_the_body_goes_on() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "hold").await?;
        assert!(charge(&mut cx).await.unwrap_err().is_unsure());
        let _ = undoable(&mut cx, "other card").await;
        Ok(())
    }
    let check = |world: &World, error: CallError| {
        assert_eq!((error.status(), standing(&error)), (Some(Status::Failed), vec!["charge"]));
        assert!(error.ending().unwrap().standing[0].in_doubt);
        assert_eq!(world.effects(), ["hold", "charge", "undo hold"]);
    };
    in_each_doubt(body, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_7_undo_unsure_gets_the_key_and_clears_the_doubt() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "hold").await?;
        voidable(charge(&mut cx)).await.map(drop)
    }
    let check = |world: &World, error: CallError| {
        assert_eq!(error.status(), Some(Status::Compensated));
        assert_eq!(world.effects(), ["hold", "charge", &format!("void {}", world.keys("charge")[0]), "undo hold"]);
    };
    in_each_doubt(body, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_7_undo_unsure_runs_whenever_its_step_fails_and_before_the_body_goes_on() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        assert!(!voidable(undoable(&mut cx, "charge")).await.unwrap_err().is_unsure());
        voidable(undoable(&mut cx, "other card")).await.map(drop)
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["charge", &format!("void {}", world.keys("charge")[0]), "other card"]);
    };
    every_crash(body, |world| world.fails("charge"), check).await;
}

#[tokio::test(start_paused = true)]
async fn law_7_an_attempt_that_succeeds_ends_the_doubt() {
    let rig = Rig::new();
    rig.world.hangs_once("charge");
    let engine = rig.with(async |mut cx| voidable(charge(&mut cx)).await.and(Err(Error::permanent("later"))));
    assert_eq!(engine.await.run(SAGA, ()).await.unwrap_err().status(), Some(Status::Compensated));
    assert_eq!(rig.world.calls(), ["charge", "charge", "undo charge"]);
}

#[tokio::test(start_paused = true)]
async fn law_7_a_step_with_no_undo_that_is_in_doubt_is_listed_in_a_completed_run() {
    let rig = Rig::new();
    rig.world.hangs_once("mail");
    let engine = rig.with(async |mut cx| {
        plain(&mut cx, "look up").await?;
        assert_eq!(plain(&mut cx, "mail").timeout(SECOND).await.unwrap_err().kind(), sagaline::FailureKind::TimedOut);
        Ok(())
    });
    let trail = engine.await.run(SAGA, ()).handle().await.unwrap().trail().await.unwrap();
    let ending = trail.ending.unwrap();
    assert_eq!(ending.status, Status::Completed);
    assert_eq!(
        ending.without_undo.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["`mail` (in doubt: timed out after 1s)"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_step_is_cleaned_up_by_undo_unsure() {
    let rig = Rig::new();
    rig.world.hangs_once("charge");
    let engine = rig.with(async |mut cx| tokio::time::timeout(SECOND, voidable(charge(&mut cx))).await?.map(drop));
    assert_eq!(engine.await.run(SAGA, ()).await.unwrap_err().status(), Some(Status::Compensated));
    assert_eq!(rig.world.calls(), ["charge", &format!("void {}", rig.world.keys("charge")[0])]);
}

#[tokio::test(start_paused = true)]
async fn an_output_one_byte_over_the_limit_is_cleaned_up_or_fails_the_run() {
    const BIG: Saga<(usize, bool), ()> = Saga::new("big");
    async fn big(mut cx: Cx<World>, (bytes, can_void): (usize, bool)) -> Result<()> {
        let world = cx.app();
        let step = cx.step("big", async |attempt| world.call("big", &attempt).await.map(|_| "x".repeat(bytes - 2)));
        let step = step.retry(Retry::constant(MS)).undo(|_, _, _| async { Ok(()) });
        if can_void { voidable(step) } else { step }.await.map(drop)
    }
    let (rig, limit) = (Rig::new(), Limits::default().value_bytes);
    let engine = rig.open(|builder| builder.saga(BIG, big)).await;
    engine.run(BIG, (limit, false)).await.unwrap();
    for (can_void, status) in [(false, Status::Failed), (true, Status::Compensated)] {
        let error = engine.run(BIG, (limit + 1, can_void)).await.unwrap_err();
        assert_eq!(error.status(), Some(status));
        assert_says(error, &["step `big`", "4194305 bytes", "limit of 4194304"]);
    }
    assert_eq!(rig.world.calls(), ["big", "big", "big", &format!("void {}", rig.world.keys("big")[2])]);
}

#[tokio::test(start_paused = true)]
async fn law_7_doubt_survives_being_wrapped_by_anyhow() {
    async fn helper(app: std::sync::Arc<World>) -> anyhow::Result<()> {
        let charge = sagaline::Action::new("charge", async |_, (), _| Err(Error::retryable("no reply").unsure()));
        Ok(charge.call(app, ()).await?)
    }
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        let app = cx.app();
        cx.step("pay", async |_| Ok(helper(app.clone()).await?)).undo(async |_, (), _| Ok(())).await
    });
    assert_eq!(standing(&engine.await.run(SAGA, ()).await.unwrap_err()), ["pay"]);
}
