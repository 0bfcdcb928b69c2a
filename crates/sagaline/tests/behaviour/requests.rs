//! Requests and named state.

use std::sync::atomic::Ordering::SeqCst;

use sagaline::{Request, State};

use crate::support::*;

const QUOTE: Request<String, Vec<String>> = Request::new("quote");
const DONE: Channel<()> = Channel::new("done");
const SERVED: State<u32> = State::new("served");

async fn serve(mut cx: Cx<World>) -> Result<()> {
    for served in 0.. {
        cx.publish(SERVED, served)?;
        let Some(asked) = cx.select(QUOTE, Some).or(DONE, |()| None).await? else { break };
        let ask = async |mut cx: Cx<World>, supplier| plain(&mut cx, &format!("{supplier} {}", asked.question)).await;
        let quotes = cx.fork("suppliers").each([("a", "a"), ("b", "b")], ask).all().await?;
        cx.answer(asked, quotes.into_values().collect())?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_running_saga_answers_requests_with_a_fork_from_any_process_and_once_for_each_id() {
    let rig = Rig::new();
    let (worker, client) = (rig.with(serve).await, rig.open(|builder| builder).await);
    let (near, start) = (worker.go().await, rig.now());
    let far = client.by_id(near.id()).await.unwrap();
    let (tea, milk) = tokio::join!(near.ask(QUOTE, "tea".into()).id("1"), near.ask(QUOTE, "milk".into()));
    assert_eq!([tea.unwrap(), milk.unwrap()], [["a tea", "b tea"], ["a milk", "b milk"]]);
    assert_eq!(rig.now(), start, "a caller on the same engine does not wait for a poll");
    assert_eq!(far.ask(QUOTE, "rum".into()).await.unwrap(), ["a rum", "b rum"]);
    assert_eq!(far.ask(QUOTE, "tea".into()).id("1").await.unwrap(), ["a tea", "b tea"]);
    assert_eq!(rig.world.calls().len(), 6);

    let (ended, unanswered) = tokio::join!(near.send(DONE, ()), near.ask(QUOTE, "late".into()));
    assert_eq!((ended.unwrap(), unanswered.unwrap_err().status()), ((), Some(Status::Completed)));
}

#[tokio::test(start_paused = true)]
async fn an_answer_reaches_a_caller_that_waits_through_a_crash_of_the_worker() {
    let rig = Rig::new();
    rig.world.hangs_once("a tea");
    let (worker, client) = (rig.with(serve).await, rig.open(|builder| builder).await);
    let ask = tokio::spawn(client.go().await.ask(QUOTE, "tea".into()).into_future());
    rig.world.until_called("a tea").await;
    worker.crash().await;
    let _next = rig.with(serve).await;
    assert_eq!(ask.await.unwrap().unwrap(), ["a tea", "b tea"]);
}

#[tokio::test(start_paused = true)]
async fn state_is_read_and_waited_on_without_waking_the_run() {
    let rig = Rig::new();
    let engine = rig.with(serve).await;
    let run = engine.start(SAGA, ()).delay(SECOND).await.unwrap();
    assert_eq!(run.state(SERVED).await.unwrap(), None);
    assert_eq!(run.wait_for(SERVED, |_| true).await.unwrap(), 0);
    until_status(&run, Status::Parked).await;

    let (loads, watching) = (engine.store.loads.load(SeqCst), run.clone());
    let second = tokio::spawn(async move { watching.wait_for(SERVED, |served| *served >= 1).await });
    tokio::time::sleep(10 * SECOND).await;
    assert_eq!((run.state(SERVED).await.unwrap(), engine.store.loads.load(SeqCst)), (Some(0), loads));
    run.ask(QUOTE, "tea".into()).await.unwrap();
    assert_eq!(second.await.unwrap().unwrap(), 1);

    run.send(DONE, ()).await.unwrap();
    assert_says(run.wait_for(SERVED, |served| *served == 9).await.unwrap_err(), &["is completed", "never became"]);
    assert_eq!(run.state(SERVED).await.unwrap(), Some(1));
}
