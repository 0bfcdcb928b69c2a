//! Law 14: an acknowledged message waits in its channel, in order, until one wait receives it.

use std::time::Duration;

use sagaline::{Engine, Limits, Unread};

use crate::support::*;

const NUMBERS: Channel<u32> = Channel::new("numbers");
const WORDS: Channel<String> = Channel::new("words");
const COLLECT: Saga<u32, Vec<u32>> = Saga::new("collect");

async fn collect(mut cx: Cx<World>, count: u32) -> Result<Vec<u32>> {
    plain(&mut cx, "first").await?;
    let mut received = Vec::new();
    for _ in 0..count {
        received.push(cx.recv(NUMBERS).await?);
    }
    Ok(received)
}

async fn collector(rig: &Rig) -> Process {
    rig.open(|builder| builder.saga(COLLECT, collect)).await
}

async fn waiting<O>(run: &RunHandle<O>) -> Vec<String> {
    run.messages()
        .await
        .unwrap()
        .iter()
        .map(|message| format!("{} {}", message.channel, message.value.text()))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn law_14_messages_sent_before_the_wait_survive_a_crash_and_the_last_sender_is_told_of_the_end() {
    let rig = Rig::new();
    rig.world.hangs_once("first");
    let first = collector(&rig).await;
    let run = first.start(COLLECT, 3).key("k").await.unwrap();
    rig.world.until_called("first").await;
    for number in [3, 1, 2, 9] {
        run.send(NUMBERS, number).await.unwrap();
    }
    run.send(NUMBERS.key(7), 70).await.unwrap();
    assert_eq!(waiting(&run).await, ["numbers 3", "numbers 1", "numbers 2", "numbers 9", "numbers[7] 70"]);
    first.crash().await;

    let run = collector(&rig).await.by_key(COLLECT, "k").await.unwrap();
    assert_eq!(run.result().await.unwrap(), [3, 1, 2]);
    let late = run.send(NUMBERS, 4).await.unwrap_err();
    assert_eq!((late.kind(), late.status()), (CallErrorKind::WrongStatus, Some(Status::Completed)));
    let unread = run.trail().await.unwrap().ending.unwrap().unread;
    assert_eq!(
        unread.iter().map(|Unread { channel, count, .. }| (&**channel, *count)).collect::<Vec<_>>(),
        [("numbers", 1), ("numbers[7]", 1)]
    );
    assert_eq!(waiting(&run).await, ["numbers 9", "numbers[7] 70"]);
}

/// On the real clock and two threads, from this engine and from another.
#[tokio::test(flavor = "multi_thread")]
async fn law_14_a_thousand_sends_that_race_a_park_are_each_received_once() {
    let rig = Rig::new();
    let (worker, other) = (collector(&rig).await, rig.open(|builder| builder).await);
    let race = |n: u32| {
        let engine: Engine = if n.is_multiple_of(2) { worker.engine.clone() } else { other.engine.clone() };
        async move {
            let run = engine.start(COLLECT, 2).await.unwrap();
            for number in [n, n + 1] {
                // A run this short parks 15 to 30 ms after it has begun to wait.
                tokio::time::sleep(Duration::from_micros(u64::from(n % 250) * 200)).await;
                run.send(NUMBERS, number).await.unwrap();
            }
            assert_eq!(run.result().await.unwrap(), [n, n + 1]);
        }
    };
    for wave in 0..4 {
        let races: tokio::task::JoinSet<_> = (0..125).map(|n| race(8 * n + wave)).collect();
        tokio::time::timeout(120 * SECOND, races.join_all()).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn law_14_of_rounds_that_time_out_exactly_one_gets_the_message() {
    const ROUNDS: Saga<(), Vec<Option<u32>>> = Saga::new("rounds");
    async fn rounds(mut cx: Cx<World>, (): ()) -> Result<Vec<Option<u32>>> {
        let mut rounds = Vec::new();
        for _ in 0..5 {
            rounds.push(cx.recv(NUMBERS).timeout(SECOND).await?);
        }
        Ok(rounds)
    }
    for (send_at_ms, rounds_that_may) in [(2_500, 2..=2), (2_999, 2..=2), (3_000, 2..=3), (3_001, 3..=3)] {
        let rig = Rig::new();
        let run = rig.open(|builder| builder.saga(ROUNDS, rounds)).await.start(ROUNDS, ()).await.unwrap();
        tokio::time::sleep(send_at_ms * MS).await;
        run.send(NUMBERS, 7).await.unwrap();
        let rounds = run.result().await.unwrap();
        assert_eq!(rounds.iter().flatten().collect::<Vec<_>>(), [&7]);
        assert!(
            rounds_that_may.contains(&rounds.iter().position(Option::is_some).unwrap()),
            "{send_at_ms}: {rounds:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn law_11_a_recorded_timeout_stands_and_the_late_message_stays_for_a_later_wait() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        assert_eq!(cx.recv(NUMBERS).timeout(SECOND).await?, None);
        plain(&mut cx, "fallback").await?;
        assert_eq!(cx.recv(NUMBERS).await?, 7);
        Ok(())
    }
    let rig = Rig::new();
    rig.world.hangs_once("fallback");
    let first = rig.with(body).await;
    let run = first.go().await;
    rig.world.until_called("fallback").await;
    run.send(NUMBERS, 7).await.unwrap();
    first.crash().await;
    rig.with(body).await.last_run().await.result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn with_no_worker_running_a_message_counts_if_it_was_sent_in_time() {
    const APPROVE: Saga<(), Option<u32>> = Saga::new("approve");
    for (sent_after, expected) in [(DAY / 2, Some(7)), (2 * DAY, None)] {
        let rig = Rig::new();
        let open = async || {
            rig.open(|builder| builder.saga(APPROVE, async |mut cx, ()| cx.recv(NUMBERS).timeout(DAY).await)).await
        };
        let first = open().await;
        until_status(&first.start(APPROVE, ()).key("k").await.unwrap(), Status::Parked).await;
        first.shutdown().await;
        rig.jump(sent_after);
        rig.open(|builder| builder).await.by_key(APPROVE, "k").await.unwrap().send(NUMBERS, 7).await.unwrap();
        rig.jump(DAY);
        assert_eq!(open().await.by_key(APPROVE, "k").await.unwrap().result().await.unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn law_14_only_the_winner_of_a_select_consumes_and_a_wait_that_ends_otherwise_takes_nothing() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        cx.send(WORDS, "older".into())?;
        (1..=2).try_for_each(|number| cx.send(NUMBERS, number))?;
        assert_eq!(cx.select(NUMBERS, Ok).or(WORDS, Err).await?, Err("older".to_owned()));
        assert_eq!(cx.recv_many(NUMBERS, 3).timeout(2 * SECOND).await?, None);
        let race = cx
            .fork("f")
            .branch("waits", async |mut cx| cx.recv_many(NUMBERS, 3).await)
            .branch("wins", async |_| Ok(vec![]));
        race.first().await?;
        cx.send(NUMBERS, 3)?;
        assert_eq!((cx.recv_many(NUMBERS, 2).await?, cx.recv_many(NUMBERS, 0).await?), (vec![1, 2], vec![]));
        assert_eq!((cx.recv_pending(NUMBERS).await?, cx.recv_pending(NUMBERS).await?), (vec![3], vec![]));
        assert!(cx.select(NUMBERS, drop).or(WORDS, drop).timeout(2 * SECOND).await?.is_none());
        Ok(())
    }
    every_crash(body, |_| {}, async |_, run| drop(run.result().await.unwrap())).await;
}

#[tokio::test(start_paused = true)]
async fn branches_that_wait_on_one_channel_are_served_in_order_and_fleeting_messages_need_a_wait() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        cx.send_if_waiting(NUMBERS, 0)?;
        let listen =
            async |mut cx: Cx<World>, wait_ms: u32| cx.sleep("first", wait_ms * MS).await.and(cx.recv(NUMBERS).await);
        let speak = async |mut cx: Cx<World>| {
            cx.sleep("first", 2 * SECOND).await?;
            (1..=3).try_for_each(|number| cx.send_if_waiting(NUMBERS, number)).map(|()| 0)
        };
        let heard = cx.fork("f").each([("second", 20), ("first", 10)], listen).branch("speaker", speak).all().await?;
        assert_eq!((heard["first"], heard["second"], cx.recv_pending(NUMBERS).await?), (1, 2, vec![]));
        Ok(())
    }
    every_crash(body, |_| {}, async |_, run| drop(run.result().await.unwrap())).await;
}

#[tokio::test(start_paused = true)]
async fn a_resend_is_harmless_and_a_fleeting_message_reaches_only_a_run_that_waits() {
    let rig = Rig::new();
    rig.world.takes_once("first", SECOND);
    let run = collector(&rig).await.start(COLLECT, 3).delay(SECOND).await.unwrap();
    for (channel, number) in [(NUMBERS.key("other"), 0), (NUMBERS, 1), (NUMBERS, 99)] {
        run.send(channel, number).id("same").await.unwrap();
    }
    assert_eq!(run.status().await.unwrap(), Status::Queued, "a message does not start a delayed run");
    rig.world.until_called("first").await;
    run.send(NUMBERS, 98).if_waiting().await.unwrap();
    until_status(&run, Status::Parked).await;
    run.send(NUMBERS, 2).if_waiting().await.unwrap();
    run.send(NUMBERS, 3).await.unwrap();
    assert_eq!(run.result().await.unwrap(), [1, 2, 3]);
    run.send(NUMBERS, 1).id("same").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn send_or_start_starts_one_run_and_gives_it_every_message() {
    let rig = Rig::new();
    let engine = collector(&rig).await;
    let send = |number: u32| engine.start(COLLECT, 3).key("k").send(NUMBERS, number).message_id(number.to_string());
    let runs: Vec<_> = engine.start_batch([1, 2, 1, 3].map(send)).await.into_iter().map(Result::unwrap).collect();
    let mut received = runs[3].result().await.unwrap();
    received[1..].sort();
    assert_eq!((received, rig.world.calls().len()), (vec![1, 2, 3], 1));
    assert_eq!(send(4).await.unwrap_err().status(), Some(Status::Completed));
}

#[tokio::test(start_paused = true)]
async fn a_run_sends_to_another_exactly_once_and_never_across_tenants() {
    async fn sender(mut cx: Cx<World>, foreign: sagaline::RunId) -> Result<()> {
        assert_eq!(cx.find(COLLECT, "foreign").await?, None);
        assert_says(cx.send_to(foreign, NUMBERS, 0).await.unwrap_err(), &["there is no run"]);
        let target = cx.find(COLLECT, "k").await?.ok_or("not found")?;
        cx.send_to(target, NUMBERS, 1).await?;
        cx.send_to(target, NUMBERS, 2).await
    }
    const SENDER: Saga<sagaline::RunId, ()> = Saga::new("sender");
    for commit in 0..12 {
        let rig = Rig::new();
        let first = rig.open(|builder| builder.saga(SENDER, sender)).await;
        let foreign = first.start(COLLECT, 1).key("foreign").tenant("other").await.unwrap().id();
        first.start(COLLECT, 9).key("k").await.unwrap();
        let id = first.start(SENDER, foreign).await.unwrap().id();
        let mut commits = 0..;
        first.store.plan(move |_| (commits.next() == Some(commit)).then_some(Fault::CrashAfter));
        until(async || first.store.has_crashed()).await;
        let second = rig.open(|builder| builder.saga(SENDER, sender)).await;
        second.by_id(id).await.unwrap().result().await.unwrap();
        assert_eq!(waiting(&second.by_key(COLLECT, "k").await.unwrap()).await, ["numbers 1", "numbers 2"]);
        assert!(waiting(&second.by_id(foreign).await.unwrap()).await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_does_not_decode_is_kept_for_code_that_reads_it() {
    let rig = Rig::new();
    let first = rig.with(async |mut cx| cx.recv(NUMBERS).await.map(drop)).await;
    let run = first.go().await;
    run.send(Channel::new("numbers"), "a\0b".to_owned()).await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["is stuck", "a message for receive `numbers` does not decode"]);
    first.shutdown().await;
    let second =
        rig.with(async |mut cx| cx.recv(Channel::<String>::new("numbers")).await.map(|text| assert_eq!(text, "a\0b")));
    second.await.last_run().await.result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn messages_past_a_limit_are_refused_and_a_cancel_still_gets_through() {
    let rig = Rig::new();
    let limits = Limits { run_messages: 2, value_bytes: 100, ..Limits::default() };
    let run = rig.open(|builder| builder.limits(limits).saga(COLLECT, collect)).await.start(COLLECT, 1).await.unwrap();
    assert_says(run.send(WORDS, "x".repeat(100)).await.unwrap_err(), &["the message for `words`", "`value_bytes`"]);
    assert_says(run.send(WORDS.key("a\0"), "x".into()).await.unwrap_err(), &["channel key", "U+0000"]);
    for _ in 0..2 {
        run.send(WORDS, "x".into()).await.unwrap();
    }
    assert_says(run.send(WORDS, "x".into()).await.unwrap_err(), &["limit of 2 messages (`run_messages`)"]);
    run.cancel("enough").await.unwrap();
    assert_eq!(end_of(&run).await, Status::Cancelled);
}
