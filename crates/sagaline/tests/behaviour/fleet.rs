//! Several workers on one store.

use sagaline::store::{Change, Write};
use sagaline::{Builder, Filter};

use crate::support::*;

const OTHER: Saga<(), ()> = Saga::new("other");
const GO: Channel<u32> = Channel::new("go");

fn one_step(builder: Builder<World>, saga: Saga<(), ()>) -> Builder<World> {
    builder.saga(saga, async |mut cx, ()| undoable(&mut cx, "a").await.map(drop))
}

#[tokio::test(start_paused = true)]
async fn a_worker_leaves_sagas_that_it_does_not_know_and_the_list_says_that_nobody_serves_them() {
    let rig = Rig::new();
    let first = rig.open(|b| one_step(b, SAGA)).await;
    let second = rig.open(|b| one_step(one_step(b, SAGA), OTHER)).await;
    let runs = first.start_batch((0..50).map(|_| first.start(OTHER, ()).delay(SECOND))).await;
    assert!(first.list(Filter::default()).await.unwrap().unserved.is_empty());
    second.crash().await;
    tokio::time::sleep(20 * SECOND).await;
    let page = first.list(Filter::default()).await.unwrap();
    assert!(page.runs.iter().all(|run| run.status == Status::Queued) && page.unserved == ["other".to_owned()].into());
    let _second = rig.open(|b| one_step(b, OTHER)).await;
    for run in runs {
        run.unwrap().result().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_only_engine_checks_inputs_and_executes_nothing() {
    let rig = Rig::new();
    let client = rig.open(|b| one_step(b, SAGA).client_only()).await;
    assert_eq!(client.start_json("saga", "7").await.unwrap_err().kind(), CallErrorKind::Invalid);
    let waiting = tokio::spawn(client.run(SAGA, ()).into_future());
    tokio::time::sleep(5 * SECOND).await;
    assert!(rig.world.calls().is_empty());
    let _worker = rig.open(|b| one_step(b, SAGA)).await;
    waiting.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn clocks_that_are_ten_minutes_off_take_no_live_lease_and_end_no_timer_early() {
    let build = |b: Builder<World>| {
        b.saga(SAGA, async |mut cx, ()| {
            plain(&mut cx, "long").await?;
            cx.sleep("nap", 30 * SECOND).await
        })
    };
    for skew_ms in [600_000, -600_000] {
        let rig = Rig::new();
        // It lasts five leases.
        rig.world.takes_once("long", 30 * SECOND);
        let (first, start) = (rig.open_skewed(skew_ms, build).await, rig.now());
        let id = first.go().await.id();
        rig.world.until_called("long").await;
        let second = rig.open_skewed(-skew_ms, build).await;
        let run = second.by_id(id).await.unwrap();
        until_status(&run, Status::Parked).await;
        first.shutdown().await;
        run.result().await.unwrap();
        assert!((60 * SECOND..61 * SECOND).contains(&rig.now().duration_since(start).unwrap()));
        assert_eq!(rig.world.calls(), ["long"]);
    }
}

#[tokio::test(start_paused = true)]
async fn law_2_a_clock_that_is_set_back_gives_no_worker_its_lease_again() {
    let rig = Rig::new();
    let first = rig.open(|b| one_step(b, SAGA)).await;
    let mut is_first = true;
    first.store.plan(move |batch| {
        let opens = batch.writes.iter().any(|write| matches!(write, Write::Run(_)));
        (opens && std::mem::take(&mut is_first)).then_some(Fault::DelayReply(20 * SECOND))
    });
    let waiting = tokio::spawn(first.run(SAGA, ()).into_future());
    let _second = rig.open(|b| one_step(b, SAGA)).await;
    tokio::time::sleep(19_990 * MS).await;
    rig.set_back(20 * SECOND);
    waiting.await.unwrap().unwrap();
    assert_eq!(rig.world.calls(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn law_14_a_park_whose_reply_is_lost_while_another_worker_claims_the_run_loses_nothing() {
    let body = async |mut cx: Cx<World>| {
        let message = cx.recv(GO).await?;
        undoable(&mut cx, &message.to_string()).await.map(drop)
    };
    let rig = Rig::new();
    let first = rig.with(body).await;
    let mut replies_to_lose = 0..8;
    first.store.plan(move |batch| {
        let parks = batch
            .writes
            .iter()
            .any(|write| matches!(write, Write::Run(write) if matches!(write.change, Some(Change::Park(_)))));
        (parks && replies_to_lose.next().is_some()).then_some(Fault::LoseReply)
    });
    let id = first.go().await.id();
    let second = rig.with(body).await;
    let run = second.by_id(id).await.unwrap();
    until_status(&run, Status::Parked).await;
    run.send(GO, 7).await.unwrap();
    run.result().await.unwrap();
    tokio::time::sleep(5 * SECOND).await;
    assert_eq!((rig.world.calls(), run.trail().await.unwrap().entries.len()), (vec!["7".to_owned()], 7));
}
