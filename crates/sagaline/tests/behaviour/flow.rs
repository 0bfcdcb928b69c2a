//! Bounds on concurrency and on the rate of starts, priorities and fairness.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use sagaline::Limits;
use tokio::time::{Instant, sleep};

use crate::support::*;

const WORK: Saga<String, ()> = Saga::new("work");

/// Each run takes 100 ms, and notes its tenant, its input and when it began.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<(String, String, Instant)>>>);

impl Log {
    async fn worker(&self, rig: &Rig, saga: Saga<String, ()>, live_runs: usize) -> Process {
        let log = self.clone();
        let body = move |mut cx: Cx<World>, input: String| {
            log.0.lock().unwrap().push((cx.tenant().to_owned(), input, Instant::now()));
            async move { cx.step("work", |_| sleep(100 * MS).map(Ok)).await }
        };
        rig.open(|b| b.limits(Limits { live_runs, ..Limits::default() }).saga(saga, body)).await
    }

    /// The most runs of one group that began within `span`.
    fn most(&self, span: std::time::Duration, group: impl Fn(&str, &str) -> String) -> usize {
        let mut groups = HashMap::<_, Vec<_>>::new();
        self.0
            .lock()
            .unwrap()
            .iter()
            .for_each(|(tenant, input, at)| groups.entry(group(tenant, input)).or_default().push(*at));
        let within = |starts: &Vec<Instant>| {
            starts.iter().map(|&from| starts.iter().filter(|at| (from..from + span).contains(at)).count()).max()
        };
        groups.values().filter_map(within).max().unwrap()
    }

    fn inputs(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(|(_, input, _)| input.clone()).collect()
    }
}

async fn all_end(runs: Vec<Result<RunHandle<()>, CallError>>) {
    for run in runs {
        run.unwrap().result().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn bounds_per_saga_tenant_and_key_hold_across_workers_and_for_inline_runs() {
    let saga = WORK.concurrency(5).concurrency_per_tenant(3).concurrency_per_key(2, String::clone);
    let (rig, log) = (Rig::new(), Log::default());
    let (first, second) = (log.worker(&rig, saga, 100).await, log.worker(&rig, saga, 100).await);
    let calls = (0..60).map(|n| {
        let (engine, input) = (if n % 2 == 0 { &first } else { &second }, if n % 5 == 0 { "cold" } else { "hot" });
        engine.run(WORK, input.into()).tenant(if n < 40 { "a" } else { "b" }).handle()
    });
    all_end(futures_util::future::join_all(calls).await).await;
    let most = |group: fn(&str, &str) -> String| log.most(100 * MS, group);
    assert_eq!(
        [most(|_, _| String::new()), most(|tenant, _| tenant.into()), most(|tenant, key| [tenant, key].concat())],
        [5, 3, 2]
    );
}

#[tokio::test(start_paused = true)]
async fn a_rate_holds_across_workers_and_is_nearly_used_up() {
    let (rig, log, saga) = (Rig::new(), Log::default(), WORK.rate(50, SECOND));
    let (first, _second) = (log.worker(&rig, saga, 100).await, log.worker(&rig, saga, 100).await);
    let start = Instant::now();
    all_end(first.start_batch((0..200).map(|_| first.start(WORK, String::new()))).await).await;
    assert!(log.most(SECOND, |_, _| String::new()) <= 50 && start.elapsed() < 4_700 * MS, "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_backlog_starves_no_other_tenant_and_priority_counts_within_a_tenant() {
    let (rig, log) = (Rig::new(), Log::default());
    let engine = log.worker(&rig, WORK, 2).await;
    engine.start_batch((0..500).map(|_| engine.start(WORK, "bulk".into()).tenant("a").priority(1))).await;
    let urgent = engine.start(WORK, "urgent".into()).tenant("a").priority(2);
    all_end(engine.start_batch([urgent, engine.start(WORK, "other".into()).tenant("b")]).await).await;
    assert!(log.inputs().len() <= 8, "{:?}", log.inputs());
}

#[tokio::test(start_paused = true)]
async fn parents_that_fill_a_sagas_every_slot_let_their_children_run() {
    const TREE: Saga<u32, u32> = Saga::new("tree").concurrency(1);
    let tree =
        async |mut cx: Cx<World>, depth: u32| if depth == 0 { Ok(0) } else { Ok(cx.child(TREE, depth - 1).await? + 1) };
    assert_eq!(Rig::new().open(|b| b.saga(TREE, tree)).await.run(TREE, 3).await.unwrap(), 3);
}

#[tokio::test]
async fn a_bound_of_zero_is_refused() {
    let builder = sagaline::Engine::builder(()).saga(WORK.rate(0, SECOND), async |_, _| Ok(()));
    assert_says(builder.open(":memory:").await.unwrap_err(), &["`work` has a bound of 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_starves_no_tenant() {
    const R: Saga<(), ()> = Saga::new("r").rate(10, SECOND);
    let rig = Rig::new();
    let engine = rig.open(|b| b.saga(R, async |_, ()| Ok(()))).await;
    let bulk = (0..300).map(|_| engine.start(R, ()).tenant("a"));
    let mut runs = engine.start_batch(bulk.chain((0..2).map(|_| engine.start(R, ()).tenant("b")))).await;
    let start = Instant::now();
    runs.pop().unwrap().unwrap().result().await.unwrap();
    assert!(start.elapsed() < 2 * SECOND, "b waited {:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn sagas_take_turns() {
    const A: Saga<(), ()> = Saga::new("a");
    const B: Saga<(), ()> = Saga::new("b");
    let (rig, log) = (Rig::new(), Arc::new(Mutex::new(String::new())));
    let body = |name: char| {
        let log = log.clone();
        move |mut cx: Cx<World>, ()| {
            log.lock().unwrap().push(name);
            async move {
                cx.step("one", |_| sleep(10 * MS).map(Ok)).await?;
                cx.step("two", async |_| Ok(())).await
            }
        }
    };
    let engine = rig
        .open(|b| b.limits(Limits { live_runs: 1, ..Limits::default() }).saga(A, body('a')).saga(B, body('b')))
        .await;
    engine.start_batch((0..200).map(|n| engine.start(if n % 2 == 0 { A } else { B }, ()))).await;
    until(async || log.lock().unwrap().len() >= 80).await;
    let log = log.lock().unwrap().clone();
    assert!(log.matches('a').count() > 10 && log.matches('b').count() > 10, "{log}");
}

#[tokio::test(start_paused = true)]
async fn a_key_bound_holds_for_a_caller_that_lacks_the_hook() {
    const W: Saga<String, ()> = Saga::new("w");
    let rig = Rig::new();
    let work = async |mut cx: Cx<World>, _| cx.step("s", |_| sleep(10 * SECOND).map(Ok)).await;
    let _worker = rig.open(|b| b.saga(W.concurrency_per_key(1, String::clone), work)).await;
    let client = rig.open(|b| b.client_only()).await;
    client.start_batch((0..5).map(|_| client.start(W, "same".into()))).await;
    sleep(SECOND).await;
    assert_eq!(rig.number("SELECT count(*) FROM sagaline_runs WHERE status = 'running'").await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_run_again_without_its_saga_counts_under_the_same_key() {
    let (rig, log) = (Rig::new(), Log::default());
    let worker = log.worker(&rig, WORK.concurrency_per_key(1, String::clone), 100).await;
    let ended = worker.run(WORK, "hot".into()).handle().await.unwrap().id();
    let console = rig.open(|b| b.client_only()).await;
    let again = console.by_id(ended).await.unwrap().run_again().await.unwrap();
    worker.run(WORK, "hot".into()).await.unwrap();
    again.result().await.unwrap();
    assert_eq!((log.inputs().len(), log.most(100 * MS, |_, input| input.into())), (3, 1));
}
