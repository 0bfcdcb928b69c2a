use std::time::Duration;

use sagaline::Happened;
use serde::{Deserialize, Serialize};

use crate::support::*;

/// When each attempt of a step started, in milliseconds since the first.
async fn attempt_times(run: &RunHandle<impl Sized>) -> Vec<u128> {
    let entries = run.trail().await.unwrap().entries;
    let starts: Vec<_> =
        entries.iter().filter(|entry| entry.kind == "step" && entry.happened == Happened::Started).collect();
    starts.iter().map(|entry| entry.at.duration_since(starts[0].at).unwrap().as_millis()).collect()
}

#[tokio::test(start_paused = true)]
async fn attempts_follow_the_policy_under_one_key_and_no_backoff_follows_the_last() {
    let rig = Rig::new();
    rig.world.fails("a");
    let engine = rig
        .with(async |mut cx| plain(&mut cx, "a").retry(Retry::exponential(400 * MS).attempts(4)).await.map(drop))
        .await;
    let start = rig.now();
    let run = engine.run(SAGA, ()).handle().await.unwrap();
    assert_eq!(attempt_times(&run).await, [0, 400, 1_200, 2_800]);
    assert_eq!(rig.now().duration_since(start).unwrap(), 2_800 * MS);
    assert_eq!((rig.world.calls().len(), rig.world.effects().len()), (4, 1));
}

#[tokio::test(start_paused = true)]
async fn retry_after_sets_the_delay_and_a_permanent_error_ends_the_retries() {
    let rig = Rig::new();
    rig.world.fails_once("a", Error::retryable("slow down").retry_after(7 * SECOND));
    rig.world.fails_once("a", Error::permanent("never"));
    let engine =
        rig.with(async |mut cx| plain(&mut cx, "a").retry(Retry::constant(MS).cap(SECOND)).await.map(drop)).await;
    let run = engine.run(SAGA, ()).handle().await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["step `a` failed: never"]);
    assert_eq!(attempt_times(&run).await, [0, 7_000]);
}

#[tokio::test(start_paused = true)]
async fn a_step_is_tried_once_unless_it_its_saga_or_the_engine_says_otherwise() {
    const fn tries(attempts: u32) -> Retry {
        Retry::constant(Duration::ZERO).attempts(attempts)
    }
    for (engine_policy, saga_policy, step_policy, expected) in [
        (None, None, None, (1, 10)),
        (Some(2), None, None, (2, 2)),
        (Some(2), Some(3), None, (3, 3)),
        (Some(2), Some(3), Some(4), (4, 4)),
    ] {
        let rig = Rig::new();
        rig.world.fails("b");
        rig.world.fails("undo a");
        let saga = saga_policy.map_or(SAGA, |n| SAGA.retry(tries(n)).undo_retry(tries(n)));
        let body = move |mut cx: Cx<World>, ()| async move {
            for name in ["a", "b"] {
                let step = undoable(&mut cx, name);
                if let Some(n) = step_policy { step.retry(tries(n)).undo_retry(tries(n)) } else { step }.await?;
            }
            Ok(())
        };
        let engine = rig.open(|builder| {
            if let Some(n) = engine_policy { builder.retry(tries(n)).undo_retry(tries(n)) } else { builder }
                .saga(saga, body)
        });
        engine.await.run(SAGA, ()).await.unwrap_err();
        assert_eq!((rig.world.keys("b").len(), rig.world.keys("undo a").len()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_hangs_is_timed_out_and_tried_again() {
    let rig = Rig::new();
    rig.world.hangs_once("undo a");
    let engine =
        rig.with(async |mut cx| undoable(&mut cx, "a").undo_timeout(SECOND).await.and(Err(Error::permanent("no"))));
    assert_eq!(engine.await.run(SAGA, ()).await.unwrap_err().status(), Some(Status::Compensated));
    assert_eq!(rig.world.calls(), ["a", "undo a", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn law_11_a_long_backoff_parks_the_run_and_its_stored_deadline_wins() {
    let rig = Rig::new();
    rig.world.fails_once("a", Error::retryable("busy"));
    let first = rig.with(async |mut cx| plain(&mut cx, "a").retry(Retry::constant(20 * SECOND)).await.map(drop)).await;
    until_status(&first.go().await, Status::Parked).await;
    first.crash().await;
    let second = rig.with(async |mut cx| plain(&mut cx, "a").retry(Retry::constant(MS)).await.map(drop)).await;
    let run = second.last_run().await;
    run.result().await.unwrap();
    assert_eq!(attempt_times(&run).await, [0, 20_000]);
}

#[tokio::test(start_paused = true)]
async fn an_error_of_the_users_type_reaches_the_body_and_the_caller_through_any_crash() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Declined {
        Funds { short_cents: u64 },
    }
    const DECLINED: Declined = Declined::Funds { short_cents: u64::MAX };
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let declined = cx.step("charge", async |_| Err::<(), _>(Error::permanent("declined").with_details(&DECLINED)));
        let error = declined.await.unwrap_err();
        assert_eq!(error.details(), Some(DECLINED));
        plain(&mut cx, "apologise").await?;
        Err(error)
    }
    let check =
        async |_: &World, run: RunHandle<_>| assert_eq!(run.result().await.unwrap_err().details(), Some(DECLINED));
    every_crash(body, |_| {}, check).await;
}
