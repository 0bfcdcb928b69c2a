//! Law 8: one write closes a run and queues its events.

use std::collections::HashSet;

use crate::support::*;

async fn emitting(mut cx: Cx<World>) -> Result<()> {
    let world = cx.app();
    cx.emit("first", &1)?;
    let step = cx.step("a", async |attempt| {
        attempt.emit("of.step", &"x")?;
        attempt.emit("of.step", &"y")?;
        world.call("a", &attempt).await
    });
    step.retry(Retry::constant(MS)).await?;
    let dropped = cx.scope("dropped", async |mut cx| {
        cx.emit("of.failed.scope", &())?;
        let step = cx.step("b", async |attempt| attempt.emit("of.undone.step", &()));
        step.undo(async |_, (), attempt| attempt.emit("of.undo", &())).await?;
        Err::<(), _>(Error::permanent("no"))
    });
    let _ = dropped.await;
    cx.emit("last", &2)?;
    plain(&mut cx, "end").await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn law_8_events_go_out_once_with_the_close_and_one_lifecycle_event() {
    let check = async |_: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(
            event_types(&run).await,
            ["first", "of.step", "of.step", "of.undo", "last", "sagaline.run.completed"]
        );
        let events = run.events().await.unwrap();
        assert_eq!(events[2].payload.text(), "\"y\"");
        assert_eq!(events.iter().map(|event| &event.id).collect::<HashSet<_>>().len(), 6);
    };
    every_crash(emitting, |world| world.fails_once("a", Error::retryable("busy")), check).await;
}

#[tokio::test(start_paused = true)]
async fn law_4_a_run_that_unwinds_drops_its_events_and_none_is_seen_before_the_close() {
    let rig = Rig::new();
    rig.world.takes_once("end", SECOND);
    let run = rig.with(emitting).await.start(SAGA, ()).key("k").await.unwrap();
    rig.world.until_called("end").await;
    assert!(event_types(&run).await.is_empty());
    run.cancel("stop").await.unwrap();
    run.result().await.unwrap_err();
    assert_eq!(event_types(&run).await, ["of.undo", "sagaline.run.cancelled"]);
    let cause = serde_json::json!({ "kind": "cancelled", "message": "stop" });
    let expected =
        serde_json::json!({ "run": run.id(), "saga": "saga", "status": "cancelled", "key": "k", "cause": cause });
    assert_eq!(run.events().await.unwrap()[1].payload.decode::<serde_json::Value>().unwrap(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_saga_cannot_forge_a_lifecycle_event_and_a_refused_event_leaves_its_step_in_doubt() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        assert_says(cx.emit("sagaline.run.completed", &()).unwrap_err(), &["the engine's own"]);
        cx.step("a", async |attempt| attempt.emit("rate", &f64::NAN)).undo(async |_, (), _| Ok(())).await
    });
    let error = engine.await.run(SAGA, ()).await.unwrap_err();
    assert_says(&error, &["payload of event `rate`"]);
    assert_eq!(standing(&error), ["a"]);
}
