//! Sleeps, parking and recorded values.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn sleeps_of_any_length_are_recorded_and_none_ends_early() {
    const THREE_YEARS: Duration = Duration::from_secs(3 * 365 * 86_400);
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        cx.sleep("zero", Duration::ZERO).await?;
        let yesterday = cx.now() - DAY;
        cx.sleep_until("yesterday", yesterday).await?;
        cx.sleep_until("before 1970", SystemTime::UNIX_EPOCH - DAY).await?;
        cx.sleep("years", THREE_YEARS).await?;
        plain(&mut cx, "woke").await?;
        cx.sleep("for ever", Duration::MAX).await
    });
    let (run, start) = (engine.await.go().await, rig.now());
    until_status(&run, Status::Parked).await;
    rig.jump(THREE_YEARS - 10 * SECOND);
    rig.world.until_called("woke").await;
    assert!((THREE_YEARS..THREE_YEARS + SECOND).contains(&rig.now().duration_since(start).unwrap()));
    until_status(&run, Status::Parked).await;
    let expected = [
        "`zero` succeeded",
        "`yesterday` succeeded",
        "`before 1970` succeeded",
        "`years` succeeded",
        "until 9999-01-01",
    ];
    assert_says(run.trail().await.unwrap(), &expected);
}

#[tokio::test(start_paused = true)]
async fn law_11_the_stored_deadline_of_a_sleep_wins() {
    let rig = Rig::new();
    let (first, start) = (rig.with(async |mut cx| cx.sleep("nap", 900 * MS).await).await, rig.now());
    first.go().await;
    tokio::time::sleep(500 * MS).await;
    first.crash().await;
    rig.with(async |mut cx| cx.sleep("nap", DAY).await).await.last_run().await.result().await.unwrap();
    assert_eq!(rig.now().duration_since(start).unwrap(), 900 * MS);
}

#[tokio::test(start_paused = true)]
async fn a_parked_run_holds_no_memory_and_no_slot() {
    let (rig, local) = (Rig::new(), Arc::new(()));
    let lent = Arc::downgrade(&local);
    let body = move |mut cx: Cx<World>, ()| {
        let held = lent.upgrade();
        async move {
            plain(&mut cx, "a")
                .undo(move |_, _, _| std::future::ready(held.as_ref().map(drop).ok_or("gone".into())))
                .await?;
            cx.sleep("nap", DAY).await
        }
    };
    let engine = rig
        .open(|builder| builder.limits(sagaline::Limits { live_runs: 1, ..Default::default() }).saga(SAGA, body))
        .await;
    for _ in 0..3 {
        until_status(&engine.go().await, Status::Parked).await;
    }
    tokio::time::sleep(MS).await;
    assert_eq!(Arc::strong_count(&local), 1);
}

#[tokio::test(start_paused = true)]
async fn law_11_time_ids_and_random_values_are_the_same_on_every_replay() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let noted = (cx.now(), cx.uuid(), cx.random());
        let name = format!("{noted:?}");
        plain(&mut cx, &name).await?;
        cx.sleep("park", 2 * SECOND).await?;
        assert!(cx.now() > noted.0 && cx.uuid() != noted.1 && cx.random() != noted.2);
        plain(&mut cx, &name).await.map(drop)
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert!(matches!(&world.effects()[..], [first, second] if first == second));
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn a_delayed_start_stays_queued_until_its_time() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| plain(&mut cx, "a").await.map(drop)).await;
    let start = rig.now();
    let never = engine.start(SAGA, ()).delay(Duration::MAX).await.unwrap();
    let later = engine.start(SAGA, ()).at(start + 9 * SECOND).await.unwrap();
    let soon = engine.start(SAGA, ()).delay(30 * MS).await.unwrap();
    for (run, wait) in [(soon, 30 * MS), (later, 9 * SECOND)] {
        assert_eq!(run.status().await.unwrap(), Status::Queued);
        run.result().await.unwrap();
        assert_eq!(rig.now().duration_since(start).unwrap(), wait);
    }
    never.cancel("not needed").await.unwrap();
    assert_eq!((end_of(&never).await, rig.world.calls().len()), (Status::Cancelled, 2));
}
