use sagaline::store::{Change, RunWrite, Write};

use crate::support::*;

async fn two_steps(mut cx: Cx<World>) -> Result<()> {
    undoable(&mut cx, "a").await?;
    undoable(&mut cx, "b").await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn cancelling_wakes_a_run_that_sleeps_for_three_years() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        undoable(&mut cx, "a").await?;
        cx.sleep("years", 3 * 365 * DAY).await
    });
    let run = engine.await.go().await;
    until_status(&run, Status::Parked).await;
    let asked = rig.now();
    run.cancel("changed plans").await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["was cancelled: changed plans"]);
    assert_eq!((rig.now(), rig.world.calls()), (asked, vec!["a".to_owned(), "undo a".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn law_3_a_step_in_flight_at_a_cancel_and_a_crash_is_settled_and_undone() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        cx.sleep("short", 10 * MS).await?;
        two_steps(cx).await
    }
    let rig = Rig::new();
    rig.world.hangs_once("a");
    let first = rig.with(body).await;
    let run = first.go().await;
    rig.world.until_called("a").await;
    run.cancel("stop").await.unwrap();
    first.crash().await;
    assert_eq!(end_of(&rig.with(body).await.last_run().await).await, Status::Cancelled);
    assert_eq!((rig.world.calls().len(), rig.world.effects()), (3, vec!["a".to_owned(), "undo a".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn law_5_a_cancel_at_the_last_step_holds_through_a_crash_after_the_first_undo() {
    let rig = Rig::new();
    rig.world.takes_once("b", SECOND);
    rig.world.hangs_once("undo a");
    let first = rig.with(two_steps).await;
    let run = first.go().await;
    rig.world.until_called("b").await;
    run.cancel("stop").await.unwrap();
    rig.world.until_called("undo a").await;
    first.crash().await;
    assert_eq!(end_of(&rig.with(two_steps).await.last_run().await).await, Status::Cancelled);
    assert_eq!(rig.world.calls(), ["a", "b", "undo b", "undo a", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn law_5_a_body_that_swallows_a_cancellation_starts_no_further_step() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        undoable(&mut cx, "a").await?;
        assert!(cx.sleep("nap", 900 * MS).await.unwrap_err().is_cancelled());
        assert!(cx.emit("late", &()).unwrap_err().is_cancelled());
        loop {
            let _ = undoable(&mut cx, "b").await;
        }
    });
    let run = engine.await.go().await;
    tokio::time::sleep(100 * MS).await;
    run.cancel("stop").await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["was cancelled: stop"]);
    assert_eq!(rig.world.calls(), ["a", "undo a"]);
    assert_eq!(event_types(&run).await, ["sagaline.run.cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_sees_a_cancel_from_another_process_and_is_not_retried() {
    let rig = Rig::new();
    let worker = rig.with(async |mut cx| {
        let world = cx.app();
        let watch = cx.step("watch", async |attempt| {
            world.call(&attempt.cancel_requested().to_string(), &attempt).await?;
            attempt.cancelled().await;
            world.call(&attempt.cancel_requested().to_string(), &attempt).await?;
            Err(Error::retryable("gave up"))
        });
        watch.retry(Retry::constant(MS)).await
    });
    let (_worker, client) = (worker.await, rig.open(|builder| builder).await);
    let run = client.go().await;
    rig.world.until_called("false").await;
    run.cancel("stop").await.unwrap();
    assert_eq!(end_of(&run).await, Status::Cancelled);
    assert_eq!(rig.world.calls(), ["false", "true"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_a_backoff_and_keeps_its_doubt() {
    let rig = Rig::new();
    rig.world.fails_once("a", Error::retryable("no reply").unsure());
    let run =
        rig.with(async |mut cx| undoable(&mut cx, "a").retry(Retry::constant(DAY)).await.map(drop)).await.go().await;
    until_status(&run, Status::Parked).await;
    run.cancel("stop").await.unwrap();
    assert_eq!(standing(&run.result().await.unwrap_err()), ["a"]);
    assert_eq!(rig.world.calls(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn law_6_a_cancel_that_is_stored_before_the_close_wins_and_a_late_one_is_told() {
    let rig = Rig::new();
    let (worker, client) = (rig.with(two_steps).await, rig.open(|builder| builder).await);
    worker.store.plan(|batch| {
        let completes = |write: &Write| {
            matches!(write, Write::Run(RunWrite { change: Some(Change::Close(Status::Completed)), .. }))
        };
        batch.writes.iter().any(completes).then_some(Fault::Delay(SECOND))
    });
    let run = client.go().await;
    rig.world.until_called("b").await;
    run.cancel("just in time").await.unwrap();
    assert_eq!(end_of(&run).await, Status::Cancelled);
    assert_eq!(rig.world.calls(), ["a", "b", "undo b", "undo a"]);

    let run = worker.run(SAGA, ()).handle().await.unwrap();
    let error = run.cancel("too late").await.unwrap_err();
    assert_eq!((error.kind(), error.status()), (CallErrorKind::WrongStatus, Some(Status::Completed)));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_races_a_park_is_not_lost() {
    let rig = Rig::new();
    let (worker, client) =
        (rig.with(async |mut cx| cx.sleep("nap", DAY).await).await, rig.open(|builder| builder).await);
    worker.store.plan(|batch| matches!(batch.writes[..], [Write::Run(_)]).then_some(Fault::Delay(SECOND)));
    let run = client.go().await;
    until_status(&run, Status::Running).await;
    run.cancel("stop").await.unwrap();
    until_status(&run, Status::Cancelled).await;
}
