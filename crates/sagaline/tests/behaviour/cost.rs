//! The cost model, in commits and reads of the journal.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::task::JoinSet;

use crate::support::*;

const STEPS: Saga<usize, ()> = Saga::new("steps");

async fn steps(mut cx: Cx<World>, count: usize) -> Result<()> {
    for _ in 0..count {
        undoable(&mut cx, "step").await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn n_steps_take_n_plus_one_commits_and_no_read_of_the_journal() {
    for count in [0, 1, 3, 100] {
        let rig = Rig::new();
        let engine = rig.open(|builder| builder.saga(STEPS, steps)).await;
        engine.run(STEPS, count).key("k").await.unwrap();
        assert_eq!((engine.commits(), engine.store.loads.load(SeqCst)), (count + 1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn recorded_values_events_and_scopes_ride_free() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        let noted = (cx.now(), cx.uuid(), cx.random(), cx.version("change", 1)?);
        cx.scope("inner", async |mut cx| plain(&mut cx, "a").await).await?;
        cx.emit("done", &noted)
    });
    let engine = engine.await;
    engine.run(SAGA, ()).await.unwrap();
    assert_eq!(engine.commits(), 2);
}

#[tokio::test(start_paused = true)]
async fn each_undo_takes_one_commit() {
    let rig = Rig::new();
    let engine = rig.with(async |cx| steps(cx, 3).await.and(Err(Error::permanent("no")))).await;
    engine.run(SAGA, ()).await.unwrap_err();
    assert_eq!(engine.commits(), 3 + 3 + 1);
}

#[tokio::test(start_paused = true)]
async fn concurrent_runs_share_their_commits() {
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(STEPS, steps)).await;
    // What gathers during a commit makes the next batch.
    engine.store.plan(|_| Some(Fault::Delay(MS)));
    let runs: JoinSet<_> = (0..256).map(|_| engine.run(STEPS, 3).into_future()).collect();
    runs.join_all().await.into_iter().for_each(Result::unwrap);
    assert!(engine.commits() <= 2 * 4 + 1, "{} commits", engine.commits());
}

#[tokio::test(start_paused = true)]
async fn a_batch_start_shares_its_commits() {
    let rig = Rig::new();
    let client = rig.open(|builder| builder).await;
    client.store.plan(|_| Some(Fault::Delay(MS)));
    let runs = client.start_batch((0..2_000).map(|count| client.start(STEPS, count))).await;
    assert!(runs.iter().all(Result::is_ok) && client.commits() <= 2, "{} commits", client.commits());
}

#[tokio::test(start_paused = true)]
async fn a_long_sleep_costs_one_replay_and_a_short_one_none() {
    for (sleep, loads) in [(500 * MS, 0), (10 * SECOND, 1)] {
        let rig = Rig::new();
        let engine = rig.with(move |mut cx| async move { cx.sleep("nap", sleep).await }).await;
        engine.run(SAGA, ()).await.unwrap();
        assert_eq!((engine.commits(), engine.store.loads.load(SeqCst)), (2, loads));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fork_of_one_step_branches_takes_the_commits_of_one_step() {
    for branches in [1, 1_000] {
        let rig = Rig::new();
        let engine = rig.with(move |mut cx| async move {
            cx.fork("f").each((0..branches).map(|n| (n, (0, "a"))), after).all().await.map(drop)
        });
        let engine = engine.await;
        engine.run(SAGA, ()).await.unwrap();
        assert_eq!((engine.commits(), rig.world.effects().len()), (2, branches));
    }
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_staggered_sleeps_are_not_replayed_once_each() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        let nap = async |mut cx: Cx<World>, n: u32| cx.sleep("nap", DAY + n * 10 * SECOND).await;
        cx.fork("f").each((0..10_000).map(|n| (n, n)), nap).all().await.map(drop)
    });
    let engine = engine.await;
    let run = engine.go().await;
    until_status(&run, Status::Parked).await;
    rig.jump(DAY);
    for _ in 0..100 {
        tokio::time::sleep(2 * SECOND).await;
        rig.jump(8 * SECOND);
    }
    assert!(branch_ends(&run).await.len() >= 100);
    // One is the first claim.
    assert_eq!(engine.store.loads.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn a_full_worker_does_not_replay_once_per_timer() {
    let (rig, replays) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
    let counter = replays.clone();
    let body = move |mut cx: Cx<World>, ()| {
        counter.fetch_add(1, SeqCst);
        async move {
            let nap = async |mut cx: Cx<World>, n: u32| cx.sleep("nap", n * 2 * SECOND).await;
            cx.fork("f").each((1..=200).map(|n| (n, n)), nap).all().await.map(drop)
        }
    };
    let limits = sagaline::Limits { live_runs: 1, ..Default::default() };
    rig.open(|b| b.limits(limits).saga(SAGA, body)).await.go().await.result().await.unwrap();
    assert!(replays.load(SeqCst) < 20, "{replays:?} replays");
}

#[tokio::test(start_paused = true)]
async fn failures_do_not_wake_every_attempt() {
    let mut counts = Vec::new();
    for n in [200, 400] {
        let (rig, polls) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
        let counter = polls.clone();
        let engine = rig
            .with(move |mut cx| {
                let polls = counter.clone();
                async move {
                    let polls = &polls;
                    let one = async |mut cx: Cx<World>, i: u32| {
                        cx.step("call", |attempt| async move {
                            let mut stop = std::pin::pin!(attempt.cancelled());
                            let counted = std::future::poll_fn(|task| {
                                polls.fetch_add(1, SeqCst);
                                stop.as_mut().poll(task)
                            });
                            let _ = tokio::time::timeout((i + 1) * 10 * MS, counted).await;
                            Err::<(), _>(Error::permanent("no"))
                        })
                        .await
                    };
                    cx.fork("f").each((0..n).map(|i| (i, i)), one).settled().await.map(drop)
                }
            })
            .await;
        engine.go().await.result().await.unwrap();
        counts.push(polls.load(SeqCst));
    }
    assert!(counts[1] < counts[0] * 3, "{counts:?}");
}
