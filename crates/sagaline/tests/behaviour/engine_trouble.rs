//! Law 10: engine trouble is never a run's failure.

use std::sync::{Arc, Mutex};

use sagaline::Engine;
use sagaline::store::{Batch, RunWrite, Write};
use tokio::task::JoinSet;

use crate::support::*;

async fn two_steps(mut cx: Cx<World>) -> Result<()> {
    undoable(&mut cx, "a").await?;
    cx.sleep("park", 2 * SECOND).await?;
    undoable(&mut cx, "b").await.map(drop)
}

fn has_row_with(batch: &Batch, text: &str) -> bool {
    let holds = |write: &RunWrite| write.rows.iter().any(|row| String::from_utf8_lossy(&row.records).contains(text));
    batch.writes.iter().any(|write| matches!(write, Write::Run(write) if holds(write)))
}

#[tokio::test(start_paused = true)]
async fn law_10_commits_that_fail_or_lose_their_reply_repeat_no_step_and_no_record() {
    let rig = Rig::new();
    let engine = rig.with(two_steps).await;
    let mut tries = 0..;
    engine
        .store
        .plan(move |_| [Some(Fault::Unavailable), Some(Fault::LoseReply), None].into_iter().nth(tries.next()? % 3)?);
    let run = engine.run(SAGA, ()).key("k").handle().await.unwrap();
    assert!(!run.deduplicated() && engine.start(SAGA, ()).key("k").await.unwrap().deduplicated());
    assert_eq!((end_of(&run).await, rig.world.calls()), (Status::Completed, vec!["a".to_owned(), "b".to_owned()]));
    assert_eq!((run.trail().await.unwrap().entries.len(), event_types(&run).await.len()), (8, 1));
}

#[tokio::test(start_paused = true)]
async fn law_13_a_write_that_the_store_refuses_makes_its_run_stuck_and_spares_its_batch() {
    const NAMED: Saga<String, String> = Saga::new("named");
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(NAMED, async |mut cx, name| undoable(&mut cx, &name).await)).await;
    engine.store.plan(|batch| has_row_with(batch, r#""value":"13""#).then_some(Fault::Refuse));
    let runs: JoinSet<_> = (0..40).map(|n| engine.run(NAMED, n.to_string()).into_future()).collect();
    let errors: Vec<_> = runs.join_all().await.into_iter().filter_map(Result::err).collect();
    let [error] = &errors[..] else { panic!("{errors:?}") };
    assert_says(error, &["is stuck: the store refused its records: on purpose"]);
    assert_eq!(rig.world.calls().len(), 40);

    engine.store.plan(|_| None);
    let run = engine.by_id(error.run_id().unwrap()).await.unwrap();
    run.resume().await.unwrap();
    assert_eq!((run.result().await.unwrap().text(), rig.world.effects().len()), ("\"13\"", 40));
}

#[tokio::test(start_paused = true)]
async fn law_10_a_worker_that_lost_its_lease_starts_nothing_more_and_its_caller_gets_the_result() {
    for fault in [Fault::Delay, Fault::DelayReply] {
        for frozen_at in ["opened", "\"b\"", "closed"] {
            let rig = Rig::new();
            let stale = rig.with(two_steps).await;
            let mut once = Some(fault(30 * SECOND));
            stale.store.plan(move |batch| once.take_if(|_| has_row_with(batch, frozen_at)));
            let call = tokio::spawn(stale.run(SAGA, ()).handle());
            tokio::time::sleep(3 * SECOND).await;
            let _heir = rig.with(two_steps).await;
            let run = call.await.unwrap().unwrap();
            assert_eq!((end_of(&run).await, run.deduplicated()), (Status::Completed, false));
            tokio::time::sleep(40 * SECOND).await;
            assert_eq!(rig.world.effects(), ["a", "b"]);
            // Only a result that never reached the store is worked out again.
            assert_eq!(
                rig.world.calls().len(),
                2 + usize::from(frozen_at == "closed" && matches!(fault(MS), Fault::Delay(_)))
            );
            assert_eq!(event_types(&run).await, ["sagaline.run.completed"]);
            stale.run(SAGA, ()).await.unwrap();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_that_lasts_five_leases_runs_once() {
    let rig = Rig::new();
    rig.world.takes_once("a", 30 * SECOND);
    let (first, _second) = (rig.with(two_steps).await, rig.with(two_steps).await);
    first.run(SAGA, ()).await.unwrap();
    assert_eq!(rig.world.calls(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_longer_than_the_lease_makes_no_worker_take_over_from_another() {
    let rig = Rig::new();
    rig.world.takes_once("a", 40 * SECOND);
    let workers = [rig.with(two_steps).await, rig.with(two_steps).await];
    let call = tokio::spawn(workers[1].run(SAGA, ()).into_future());
    tokio::time::sleep(5 * SECOND).await;
    workers.iter().for_each(|worker| worker.store.plan(|_| Some(Fault::Unavailable)));
    tokio::time::sleep(20 * SECOND).await;
    for worker in &workers {
        worker.store.plan(|_| None);
        tokio::time::sleep(SECOND).await;
    }
    call.await.unwrap().unwrap();
    assert_eq!(rig.world.calls(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_ends_even_if_the_store_never_answers() {
    let rig = Rig::new();
    let engine = rig.with(two_steps).await;
    engine.store.plan(|_| Some(Fault::Unavailable));
    let call = tokio::spawn(engine.run(SAGA, ()).into_future());
    tokio::time::sleep(SECOND).await;
    tokio::time::timeout(21 * SECOND, engine.shutdown()).await.unwrap();
    assert_says(call.await.unwrap().unwrap_err(), &["shut down before the store confirmed"]);
    assert!(rig.world.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn law_10_a_step_that_calls_its_own_engine_is_not_failed_by_a_shutdown() {
    const OTHER: Saga<(), ()> = Saga::new("other");
    let (rig, own) = (Rig::new(), Arc::new(Mutex::new(None::<Engine>)));
    let open = async || {
        let shared = own.clone();
        let body = move |mut cx: Cx<World>, ()| {
            let own = shared.clone();
            async move {
                undoable(&mut cx, "a").await?;
                let call = cx.step("call", async |_| {
                    tokio::time::sleep(SECOND).await;
                    let engine = own.lock().unwrap().clone().unwrap();
                    Ok(engine.run(OTHER, ()).await?)
                });
                call.await
            }
        };
        let process = rig.open(|builder| builder.saga(SAGA, body).saga(OTHER, async |_, ()| Ok(()))).await;
        *own.lock().unwrap() = Some(process.engine.clone());
        process
    };
    let first = open().await;
    let id = first.go().await.id();
    tokio::time::sleep(100 * MS).await;
    first.shutdown().await;
    open().await.by_id(id).await.unwrap().result().await.unwrap();
    assert_eq!(rig.world.calls(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_is_marked_stuck_as_soon_as_the_store_takes_even_that() {
    let rig = Rig::new();
    rig.world.takes_once("a", SECOND);
    let engine = rig.with(two_steps).await;
    let run = engine.go().await;
    rig.world.until_called("a").await;
    engine.store.plan(|batch| (!batch.writes.is_empty()).then_some(Fault::Refuse));
    tokio::time::sleep(5 * SECOND).await;
    engine.store.plan(|_| None);
    assert_eq!(end_of(&run).await, Status::Stuck);
    run.resume().await.unwrap();
    run.result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn callers_that_give_up_during_an_outage_leave_a_bounded_queue() {
    let rig = Rig::new();
    let client = rig.open(|builder| builder).await;
    client.store.plan(|_| Some(Fault::Unavailable));
    for _ in 0..3 {
        tokio::time::timeout(MS, client.start_batch((0..4_000).map(|_| client.start(SAGA, ())))).await.unwrap_err();
    }
    client.store.plan(|_| None);
    client.go().await;
    let stored = rig.number("SELECT count(*) FROM sagaline_runs").await.unwrap();
    assert!((8_000..=8_193).contains(&stored), "{stored}");
}
