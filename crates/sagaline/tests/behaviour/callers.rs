//! Keys, tenants, handles and lists.

use std::collections::HashMap;

use sagaline::{Engine, Filter, Happened, Limits};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::support::*;

const ECHO: Saga<String, String> = Saga::new("echo");

async fn echo(rig: &Rig) -> Process {
    rig.open(|builder| builder.saga(ECHO, async |mut cx, name| undoable(&mut cx, &name).await)).await
}

#[tokio::test(start_paused = true)]
async fn law_9_fifty_callers_with_one_key_share_one_run_and_other_input_is_an_error() {
    let rig = Rig::new();
    rig.world.takes_once("a", SECOND);
    let workers = [echo(&rig).await, echo(&rig).await];
    let calls: JoinSet<_> = (0..50).map(|n| workers[n % 2].run(ECHO, "a".into()).key("k").handle()).collect();
    let runs: Vec<_> = calls.join_all().await.into_iter().map(Result::unwrap).collect();
    for run in &runs {
        assert_eq!((run.id(), run.result().await.unwrap()), (runs[0].id(), "a".to_owned()));
    }
    assert_eq!(runs.iter().filter(|run| run.deduplicated()).count(), 49);

    let conflict = workers[0].run(ECHO, "b".into()).key("k").await.unwrap_err();
    assert_eq!((conflict.kind(), conflict.run_id()), (CallErrorKind::KeyConflict, Some(runs[0].id())));
    assert_eq!(workers[0].start(ECHO, "b".into()).key("k").await.unwrap_err().kind(), CallErrorKind::KeyConflict);
    assert_eq!(workers[1].by_key(ECHO, "k").await.unwrap().result().await.unwrap(), "a");
    assert_eq!(rig.world.calls(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn law_9_a_run_that_did_not_complete_releases_its_key() {
    let rig = Rig::new();
    let engine = echo(&rig).await;
    rig.world.fails("a");
    let failed = engine.run(ECHO, "a".into()).key("k").await.unwrap_err();
    assert_eq!(Some(engine.by_key(ECHO, "k").await.unwrap().id()), failed.run_id());
    let second = engine.run(ECHO, "b".into()).key("k").handle().await.unwrap();
    assert!(!second.deduplicated() && engine.by_key(ECHO, "k").await.unwrap().id() == second.id());
    assert_eq!(engine.by_key(ECHO, "other").await.unwrap_err().kind(), CallErrorKind::NotFound);
}

#[tokio::test(start_paused = true)]
async fn law_9_inputs_are_compared_as_values() {
    #[derive(Serialize, Deserialize)]
    struct Order {
        id: u8,
        lines: HashMap<u32, u128>,
    }
    const ORDER: Saga<Order, ()> = Saga::<Order, ()>::new("order").key_from(|order| format!("order-{}", order.id));
    let order = |id, base: u128| Order { id, lines: (0..20).map(|n| (n, base - u128::from(n))).collect() };
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(ORDER, async |_, _| Ok(()))).await;
    assert!(!engine.start(ORDER, order(1, u128::MAX)).await.unwrap().deduplicated());
    assert!(engine.start(ORDER, order(1, u128::MAX)).await.unwrap().deduplicated());
    assert_says(engine.start(ORDER, order(1, u128::MAX - 1)).await.unwrap_err(), &["holds the key `order-1`"]);
    assert!(!engine.start(ORDER, order(1, 99)).key("the caller's key wins").await.unwrap().deduplicated());
    engine.shutdown().await;

    #[derive(Serialize, Deserialize)]
    struct Newer {
        #[serde(default)]
        gift: bool,
        id: u8,
        lines: HashMap<u32, u128>,
    }
    const NEWER: Saga<Newer, ()> = Saga::new("order");
    let engine = rig.open(|builder| builder.saga(NEWER, async |_, _| Ok(()))).await;
    let newer = |gift| Newer { gift, id: 1, lines: order(1, u128::MAX).lines };
    assert!(engine.start(NEWER, newer(false)).key("order-1").await.unwrap().deduplicated());
    assert_eq!(engine.start(NEWER, newer(true)).key("order-1").await.unwrap_err().kind(), CallErrorKind::KeyConflict);
    assert_says(engine.start(ORDER, order(2, 99)).await.unwrap_err(), &["registered with other types"]);
}

#[tokio::test(start_paused = true)]
async fn a_scoped_client_can_neither_see_nor_touch_another_tenant() {
    let rig = Rig::new();
    let engine = echo(&rig).await;
    let (acme, rival) = (engine.tenant("acme"), engine.tenant("rival").actor("eve"));
    let secret = acme.run(ECHO, "secret".into()).key("k").handle().await.unwrap();

    assert_eq!(rival.by_id(secret.id()).await.unwrap_err().kind(), CallErrorKind::NotFound);
    assert_eq!(rival.by_key(ECHO, "k").await.unwrap_err().kind(), CallErrorKind::NotFound);
    for tenant in [None, Some("acme".to_owned())] {
        assert!(rival.list(Filter { tenant, ..Filter::default() }).await.unwrap().runs.is_empty());
    }
    assert_says(
        rival.run(ECHO, "secret".into()).key("k").tenant("acme").await.unwrap_err(),
        &["confined to the tenant `rival`"],
    );
    assert_eq!(rival.run(ECHO, "own".into()).key("k").await.unwrap(), "own");

    assert_eq!(acme.by_key(ECHO, "k").await.unwrap().id(), secret.id());
    assert_eq!(engine.by_id(secret.id()).await.unwrap().result().await.unwrap().decode::<String>().unwrap(), "secret");
    assert_eq!(engine.list(Filter::default()).await.unwrap().runs.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_batch_start_gives_each_start_its_own_result_and_pages_list_them_all() {
    let rig = Rig::new();
    let engine = echo(&rig).await;
    let start = |key: usize, input: usize| engine.start(ECHO, input.to_string()).key(key.to_string());
    let runs = engine.start_batch((0..25).map(|n| start(n, n)).chain([start(3, 3), start(4, 99)])).await;
    assert_eq!(runs[25].as_ref().unwrap().id(), runs[3].as_ref().unwrap().id());
    assert_eq!(runs[26].as_ref().unwrap_err().kind(), CallErrorKind::KeyConflict);
    assert_eq!(runs[24].as_ref().unwrap().result().await.unwrap(), "24");

    let (mut keys, mut filter) = (Vec::new(), Filter { limit: 10, ..Filter::default() });
    for size in [10, 10, 5] {
        let page = engine.list(filter.clone()).await.unwrap();
        assert_eq!((page.runs.len(), page.next.is_some()), (size, size == 10));
        keys.extend(page.runs.into_iter().map(|run| run.key.unwrap()));
        filter.after = page.next;
    }
    assert_eq!(keys, (0..25).rev().map(|n| n.to_string()).collect::<Vec<_>>());
    assert_says(engine.list(Filter { limit: 1_001, ..Filter::default() }).await.unwrap_err(), &["1 to 1000"]);
}

#[tokio::test(start_paused = true)]
async fn the_trail_reads_as_data_and_as_text() {
    let rig = Rig::new();
    rig.world.fails_once("a", Error::retryable("busy"));
    let engine = rig.with(async |mut cx| {
        cx.scope("inner", async |mut cx| undoable(&mut cx, "a").retry(Retry::constant(250 * MS)).await).await?;
        plain(&mut cx, "mail").await?;
        Err(Error::permanent("sold out"))
    });
    let run = engine.await.run(SAGA, ()).key("k").handle().await.unwrap();
    let trail = run.trail().await.unwrap();
    let output = trail.entries.iter().find(|entry| entry.happened == Happened::Succeeded).unwrap();
    assert_eq!(
        (&output.path[..], output.attempt, output.value.text()),
        (&["inner".into(), "a".into()][..], Some(2), "\"a\"")
    );
    let expected = "saga ID: compensated (key k)
    0.000s  run started
    0.000s  scope `inner` started
    0.000s  step `inner / a` started
    0.000s  step `inner / a` attempt failed: busy; waits until 2027-01-15T08:00:00.250Z
    0.250s  step `inner / a` started (attempt 2)
    0.250s  step `inner / a` succeeded (attempt 2)
    0.250s  scope `inner` succeeded
    0.250s  step `mail` started
    0.250s  step `mail` succeeded
    0.250s  run unwinding: sold out
    0.250s  step `inner / a` undo started
    0.250s  step `inner / a` undone
    0.250s  run closed
  has no undo: `mail`";
    assert_eq!(trail.to_string().replace(&run.id().to_string(), "ID"), expected);
}

#[tokio::test(start_paused = true)]
async fn callers_past_the_limit_of_live_runs_wait_their_turn() {
    let rig = Rig::new();
    (0..6).for_each(|_| rig.world.takes_once("a", SECOND));
    let body = async |mut cx: Cx<World>, ()| plain(&mut cx, "a").await.map(drop);
    let engine =
        rig.open(|builder| builder.limits(Limits { live_runs: 2, ..Limits::default() }).saga(SAGA, body)).await;
    let (start, queued) = (rig.now(), engine.go().await);
    let calls: JoinSet<_> = (0..5).map(|_| engine.run(SAGA, ()).into_future()).collect();
    calls.join_all().await.into_iter().for_each(Result::unwrap);
    queued.result().await.unwrap();
    assert_eq!(rig.now().duration_since(start).unwrap(), 3 * SECOND);
}

#[tokio::test]
async fn mistakes_in_the_builder_are_named() {
    let builder = || Engine::builder(()).saga(SAGA, async |_, ()| Ok(()));
    assert_says(
        builder().saga(SAGA, async |_, ()| Ok(())).open(":memory:").await.unwrap_err(),
        &["`saga` is registered twice"],
    );
    assert_says(
        builder().saga(Saga::new(""), async |_, ()| Ok(())).open(":memory:").await.unwrap_err(),
        &["saga name is empty"],
    );
    assert_says(builder().lease(MS).open(":memory:").await.unwrap_err(), &["a lease must last"]);
}

#[tokio::test(start_paused = true)]
async fn law_13_raw_inputs_that_nest_without_end_are_compared_safely() {
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(Saga::new("raw"), async |_, _: sagaline::Json| Ok(()))).await;
    let start =
        |core: u8| engine.start_json("raw", &format!("{}{core}{}", "[".repeat(10_000), "]".repeat(10_000))).key("k");
    start(1).await.unwrap();
    assert_eq!(start(2).await.unwrap_err().kind(), CallErrorKind::KeyConflict);
}
