//! Crashes, shutdowns and damaged runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sagaline::Filter;

use crate::support::*;

const NAMED: Saga<String, ()> = Saga::new("named");

async fn named(mut cx: Cx<World>, name: String) -> Result<()> {
    undoable(&mut cx, &name).await?;
    undoable(&mut cx, &format!("after {name}")).await.map(drop)
}

async fn count(engine: &Process, status: Status) -> usize {
    engine.list(Filter { statuses: vec![status], limit: 1_000, ..Filter::default() }).await.unwrap().runs.len()
}

#[tokio::test(start_paused = true)]
async fn law_1_an_attempt_starts_and_a_caller_hears_only_after_the_commit() {
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(NAMED, named)).await;
    let world = rig.world.clone();
    let calls_at_commits = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = calls_at_commits.clone();
    tokio::time::sleep(MS).await;
    engine.store.plan(move |_| {
        seen.lock().unwrap().push(world.calls().len());
        Some(Fault::Delay(100 * MS))
    });
    let call = tokio::spawn(engine.run(NAMED, "a".into()).into_future());
    for calls in 0..3 {
        tokio::time::sleep(99 * MS).await;
        assert_eq!((rig.world.calls().len(), call.is_finished()), (calls, false));
        tokio::time::sleep(MS).await;
    }
    call.await.unwrap().unwrap();
    assert_eq!(*calls_at_commits.lock().unwrap(), [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn law_2_a_crash_repeats_at_most_the_step_in_flight_with_its_key() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        for name in ["a", "a", "a#2", "x / a"] {
            plain(&mut cx, name).await?;
        }
        cx.scope("x", async |mut cx| plain(&mut cx, "a").await.map(drop)).await
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["a", "a", "a#2", "x / a", "a"]);
        assert!(world.calls().len() <= 6);
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_2_keys_come_from_the_run_and_the_path_and_undos_have_their_own() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| undoable(&mut cx, "a").await.and(Err(Error::permanent("no")))).await;
    let first = engine.run(SAGA, ()).handle().await.unwrap();
    engine.run(SAGA, ()).await.unwrap_err();
    let keys = [rig.world.keys("a"), rig.world.keys("undo a")].concat();
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 4);
    // Live runs depend on this recipe across upgrades.
    let key = sagaline::Uuid::new_v5(&first.id().to_string().parse().unwrap(), b"step\0step\0a\x001");
    assert_eq!(keys[0], key.to_string());
}

#[tokio::test(start_paused = true)]
async fn law_10_a_crash_spends_no_retry_and_recovery_is_at_once() {
    let body = async |mut cx: Cx<World>| plain(&mut cx, "a").retry(Retry::constant(MS).attempts(2)).await.map(drop);
    let rig = Rig::new();
    rig.world.hangs_once("a");
    rig.world.fails_once("a", Error::retryable("busy"));
    let first = rig.with(body).await;
    first.go().await;
    rig.world.until_called("a").await;
    first.crash().await;
    let restarted = rig.now();
    rig.with(body).await.last_run().await.result().await.unwrap();
    assert_eq!((rig.world.calls().len(), rig.now().duration_since(restarted).unwrap()), (3, MS));
}

#[tokio::test(start_paused = true)]
async fn a_worker_whose_death_cannot_be_known_is_replaced_within_ten_seconds() {
    let rig = Rig::new();
    rig.world.hangs_once("a");
    let first = rig.open(|builder| builder.saga(NAMED, named)).await;
    first.start(NAMED, "a".into()).await.unwrap();
    rig.world.until_called("a").await;
    first.crash().await;
    rig.hide_deaths();
    let crashed = rig.now();
    rig.open(|builder| builder.saga(NAMED, named)).await.last_run().await.result().await.unwrap();
    assert!((4 * SECOND..10 * SECOND).contains(&rig.now().duration_since(crashed).unwrap()));
}

#[tokio::test(start_paused = true)]
async fn law_13_a_run_whose_input_no_longer_decodes_is_stuck_alone() {
    let rig = Rig::new();
    let client = rig.open(|builder| builder).await;
    let as_number = Saga::new(NAMED.name());
    let start = |n: u32| if n == 42 { client.start(as_number, n) } else { client.start(NAMED, n.to_string()) };
    let runs = client.start_batch((0..100).map(start)).await;
    let engine = rig.open(|builder| builder.saga(NAMED, named)).await;
    until(async || count(&engine, Status::Completed).await == 99 && count(&engine, Status::Stuck).await == 1).await;
    let stuck =
        engine.list(Filter { statuses: vec![Status::Stuck], ..Filter::default() }).await.unwrap().runs.remove(0);
    assert_eq!(stuck.id, runs[42].as_ref().unwrap().id());
    assert_says(
        engine.by_id(stuck.id).await.unwrap().trail().await.unwrap(),
        &["its input no longer decodes", "expected a string"],
    );
}

#[tokio::test(start_paused = true)]
async fn law_13_a_damaged_journal_makes_its_run_stuck_and_can_still_be_read() {
    let damages = [
        (
            "UPDATE sagaline_journal SET records = substr(records, 1, 20) WHERE row = 2",
            "row 2 does not match its checksum",
        ),
        ("UPDATE sagaline_journal SET records = '[]' WHERE row = 2", "row 2 does not match its checksum"),
        (
            "UPDATE sagaline_journal SET records = replace(records, ':1,', ':7,') WHERE row = 2",
            "row 2 does not match its checksum",
        ),
        ("DELETE FROM sagaline_journal WHERE row = 1", "row 1 is missing"),
    ];
    for (damage, reason) in damages {
        let rig = Rig::new();
        let run =
            rig.with(async |mut cx| undoable(&mut cx, "a").await.and(cx.sleep("nap", DAY).await)).await.go().await;
        until_status(&run, Status::Parked).await;
        assert!(rig.number(&format!("{damage} RETURNING run")).await.is_some());
        run.cancel("stop").await.unwrap();
        assert_says(run.result().await.unwrap_err(), &["is stuck", "damaged", reason]);
        assert_says(run.trail().await.unwrap(), &["run started", reason]);
        assert_eq!(rig.world.calls(), ["a"]);
    }
}

#[tokio::test(start_paused = true)]
async fn law_13_a_run_that_keeps_crashing_its_worker_is_stuck_alone_until_it_is_resumed() {
    let (rig, poison_calls) = (Rig::new(), Arc::new(AtomicUsize::new(0)));
    let body = |poison_calls: Arc<AtomicUsize>| {
        move |mut cx: Cx<World>, name: String| {
            let poison_calls = poison_calls.clone();
            async move {
                let work = cx.step("work", async |_| {
                    poison_calls.fetch_add((name == "poison").into(), SeqCst);
                    tokio::time::sleep(200 * MS).await;
                    Ok(())
                });
                work.await
            }
        }
    };
    let open = async || rig.open(|builder| builder.saga(NAMED, body(poison_calls.clone()))).await;
    let mut engine = open().await;
    engine
        .start_batch((0..21).map(|n| engine.start(NAMED, if n == 7 { "poison".into() } else { n.to_string() })))
        .await;
    for crashes in 0..4 {
        until(async || poison_calls.load(SeqCst) > crashes).await;
        engine.crash().await;
        engine = open().await;
    }
    until(async || count(&engine, Status::Completed).await == 20 && count(&engine, Status::Stuck).await == 1).await;
    engine.shutdown().await;

    let engine = open().await;
    until(async || count(&engine, Status::Stuck).await == 1).await;
    let stuck =
        engine.list(Filter { statuses: vec![Status::Stuck], ..Filter::default() }).await.unwrap().runs.remove(0);
    assert_says(stuck.reason.unwrap(), &["crashed again and again"]);
    assert_eq!(poison_calls.load(SeqCst), 4);
    let run = engine.by_id(stuck.id).await.unwrap();
    run.resume().await.unwrap();
    run.result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn crashes_with_progress_in_between_and_clean_restarts_count_against_nobody() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        for step in 0..8 {
            plain(&mut cx, &step.to_string()).await?;
        }
        cx.sleep("nap", 900 * MS).await
    }
    let rig = Rig::new();
    (0..8).for_each(|step| rig.world.hangs_once(&step.to_string()));
    let mut engine = rig.with(body).await;
    engine.go().await;
    for step in 0..8 {
        rig.world.until_called(&step.to_string()).await;
        tokio::time::sleep(MS).await;
        engine.crash().await;
        engine = rig.with(body).await;
    }
    for _ in 0..200 {
        tokio::time::sleep(MS).await;
        assert_eq!(engine.last_run().await.status().await.unwrap(), Status::Running);
        engine.exit().await;
        engine = rig.with(body).await;
    }
    engine.last_run().await.result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn law_10_a_shutdown_lets_short_attempts_finish_and_cancels_nothing() {
    async fn body(mut cx: Cx<World>, name: String) -> Result<()> {
        match &*name {
            "waiting" => cx.sleep("nap", 900 * MS).await,
            "undoing" => named(cx, name).await.and(Err(Error::permanent("no"))),
            _ => named(cx, name).await,
        }
    }
    let rig = Rig::new();
    rig.world.takes_once("short", 200 * MS);
    rig.world.takes_once("long", 60 * SECOND);
    rig.world.takes_once("undo after undoing", 200 * MS);
    let first = rig.open(|builder| builder.saga(NAMED, body).shutdown_grace(2 * SECOND)).await;
    let runs = first.start_batch(["waiting", "long", "undoing"].map(|name| first.start(NAMED, name.into()))).await;
    let late = first.start(NAMED, "late".into()).delay(100 * MS).await.unwrap();
    let caller = tokio::spawn(first.run(NAMED, "short".into()).into_future());
    rig.world.until_called("undo after undoing").await;

    let (asked, calls) = (rig.now(), rig.world.calls());
    first.shutdown().await;
    assert_eq!((rig.now().duration_since(asked).unwrap(), rig.world.calls()), (2 * SECOND, calls.clone()));
    let interrupted = caller.await.unwrap().unwrap_err();
    assert_eq!((interrupted.kind(), count(&first, Status::Queued).await), (CallErrorKind::ShutDown, 5));
    assert_eq!(first.run(NAMED, "refused".into()).await.unwrap_err().kind(), CallErrorKind::ShutDown);

    let (second, restarted) = (rig.open(|builder| builder.saga(NAMED, body)).await, rig.now());
    let ids = runs.iter().map(|run| run.as_ref().unwrap().id()).chain([late.id(), interrupted.run_id().unwrap()]);
    for (id, status) in
        ids.zip([Status::Completed, Status::Completed, Status::Compensated, Status::Completed, Status::Completed])
    {
        assert_eq!(end_of(&second.by_id(id).await.unwrap()).await, status);
    }
    let mut resumed = rig.world.calls().split_off(calls.len());
    resumed.sort();
    assert_eq!(resumed, ["after late", "after long", "after short", "late", "long", "undo undoing"]);
    assert_eq!(rig.now(), restarted);
}

#[tokio::test(start_paused = true)]
async fn dropping_the_callers_future_does_not_stop_the_run_and_dropping_the_engine_shuts_it_down() {
    let rig = Rig::new();
    rig.world.takes_once("a", SECOND);
    let engine = rig.open(|builder| builder.saga(NAMED, named)).await;
    tokio::time::timeout(MS, engine.run(NAMED, "a".into())).await.unwrap_err();
    engine.last_run().await.result().await.unwrap();
    drop(engine);
    until(async || rig.number("SELECT count(*) FROM sagaline_workers").await == Some(0)).await;
}

#[tokio::test(start_paused = true)]
async fn after_two_quick_kills_slow_healthy_runs_still_resume_within_ten_seconds() {
    let rig = Rig::new();
    (0..300).for_each(|_| rig.world.hangs_once("slow"));
    let mut engine = rig.open(|builder| builder.saga(NAMED, named)).await;
    engine.start_batch((0..100).map(|_| engine.start(NAMED, "slow".into()))).await;
    for calls in [100, 200] {
        until(async || rig.world.calls().len() == calls).await;
        engine.crash().await;
        engine = rig.open(|builder| builder.saga(NAMED, named)).await;
    }
    tokio::time::sleep(10 * SECOND).await;
    assert_eq!(rig.world.calls().len(), 300);
}

#[tokio::test(start_paused = true)]
async fn law_13_a_damaged_row_hides_no_other_run_from_lists_or_waiting_callers() {
    let rig = Rig::new();
    let client = rig.open(|builder| builder).await;
    let (damaged, healthy) =
        (client.start(NAMED, "a".into()).key("a").await.unwrap(), client.start(NAMED, "b".into()).await.unwrap());
    let waits = tokio::spawn(async move { tokio::join!(damaged.result(), healthy.result()) });
    tokio::time::sleep(SECOND).await;
    rig.number("UPDATE sagaline_runs SET metadata = '{' WHERE key = 'a'").await;
    let worker = rig.open(|builder| builder.saga(NAMED, named)).await;
    let (damaged, healthy) = waits.await.unwrap();
    assert_eq!((damaged.unwrap_err().kind(), healthy.unwrap()), (CallErrorKind::Store, ()));
    assert_eq!((count(&worker, Status::Stuck).await, rig.world.calls().len()), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn law_2_repeats_of_a_name_are_numbered_on_in_a_long_scope() {
    let body = async |mut cx: Cx<()>, ()| {
        for _ in 0..12 {
            cx.step("a", async |_| Ok(())).await?;
            cx.sleep("a", MS).await?;
        }
        Ok(())
    };
    let test = sagaline::testing::Test::open(sagaline::Engine::builder(()).saga(SAGA, body)).await;
    let trail = test.run(SAGA, ()).handle().await.unwrap().trail().await.unwrap();
    let steps =
        trail.entries.iter().filter(|entry| entry.kind == "step" && entry.happened == sagaline::Happened::Started);
    let names: Vec<_> = steps.map(|step| step.path.concat()).collect();
    assert_eq!(names[1..], (2..=12).map(|n| format!("a#{n}")).collect::<Vec<_>>());
}
