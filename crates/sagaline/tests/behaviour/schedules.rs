use std::time::SystemTime;

use sagaline::testing::Test;
use sagaline::{Builder, CatchUp, Engine, Filter, Schedule};
use tokio::time::sleep;

use crate::support::*;

const TICK: Saga<SystemTime, ()> = Saga::new("tick");

fn scheduled<A: Send + Sync + 'static>(builder: Builder<A>, cron: &str, zone: &str, catch_up: CatchUp) -> Builder<A> {
    // Its runs release their keys, so nothing but the schedule itself keeps them from being repeated.
    let builder = builder.saga(TICK, async |_, _| Err(Error::permanent("no")));
    builder.schedule(Schedule::new("s", cron, zone, catch_up), TICK, |instant| instant)
}

/// Each run's key holds its instant. This gives a part of each.
async fn instants(engine: &Engine, part: std::ops::Range<usize>) -> String {
    let runs = engine.list(Filter { limit: 1_000, ..Filter::default() }).await.unwrap().runs;
    runs.iter().rev().map(|run| &run.key.as_ref().unwrap()[part.clone()]).collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn three_workers_that_restart_around_the_ticks_start_one_run_an_instant() {
    let rig = Rig::new();
    let open = || rig.open(|b| scheduled(b, "*/2 * * * * *", "UTC", CatchUp::All));
    let mut workers = std::collections::VecDeque::from([open().await, open().await, open().await]);
    sleep(1_995 * MS).await;
    for _ in 0..5 {
        workers.pop_front().unwrap().crash().await;
        workers.push_back(open().await);
        sleep(2_001 * MS).await;
    }
    sleep(500 * MS).await;
    assert_eq!(instants(&workers[0], 19..21).await, "02 04 06 08 10 12");
}

#[tokio::test(start_paused = true)]
async fn instants_that_pass_with_no_worker_up_follow_the_declared_policy() {
    for (catch_up, hours) in [(CatchUp::Skip, "12"), (CatchUp::Latest, "11 12"), (CatchUp::All, "09 10 11 12")] {
        let rig = Rig::new();
        let open = || rig.open(|b| scheduled(b, "0 * * * *", "UTC", catch_up));
        let first = open().await;
        sleep(SECOND).await;
        first.shutdown().await;
        rig.jump(DAY / 6 - 5 * SECOND);
        let second = open().await;
        sleep(10 * SECOND).await;
        assert_eq!(instants(&second, 13..15).await, hours);
    }
}

#[tokio::test]
async fn half_past_two_in_berlin_comes_once_on_the_days_that_the_clocks_change() {
    let days = [(1_806_105_600, "27T01:30 28T01:00 29T00:30"), (1_824_854_400, "30T00:30 31T00:30 01T01:30")];
    for (start, expected) in days {
        let builder = scheduled(Engine::builder(()), "30 2 * * *", "Europe/Berlin", CatchUp::All);
        let test = Test::open_at(builder, SystemTime::UNIX_EPOCH + start * SECOND).await;
        test.advance(3 * DAY).await;
        assert_eq!(instants(&test, 10..18).await, expected);
    }
}

#[tokio::test]
async fn a_wrong_schedule_is_refused_by_name() {
    for (cron, zone, problem) in
        [("61 * * * *", "UTC", "`s` is invalid"), ("0 0 31 2 *", "UTC", "no day"), ("* * * * *", "Berlin", "Berlin")]
    {
        assert_says(
            scheduled(Engine::builder(()), cron, zone, CatchUp::Skip).open(":memory:").await.unwrap_err(),
            &[problem],
        );
    }
}
