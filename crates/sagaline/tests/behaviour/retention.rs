use sagaline::Filter;
use tokio::time::sleep;

use crate::support::*;

const JOB: Saga<String, ()> = Saga::new("job");
const GO: Channel<()> = Channel::new("go");

async fn job(mut cx: Cx<World>, kind: String) -> Result<()> {
    match &*kind {
        "parent" => cx.child(JOB, "child".into()).await.and(cx.recv(GO).await),
        "sleeper" | "late" => cx.recv(GO).await,
        "failed" => undoable(&mut cx, "a").undo_retry(Retry::NEVER).await.and(Err(Error::permanent("no"))),
        _ => Ok(()),
    }
}

#[tokio::test(start_paused = true)]
async fn pruning_takes_old_ended_runs_and_spares_all_that_is_still_needed() {
    let rig = Rig::new();
    rig.world.fails("undo a");
    let period = 100 * SECOND;
    let engine = rig.open(|b| b.saga(JOB, job).retain(Status::Completed, period).retain(Status::Failed, period)).await;
    let start = |kind: &str| engine.start(JOB, kind.into()).key(kind);
    engine.start_batch(["sleeper", "late", "parent", "failed"].map(start)).await;
    engine.start_batch((0..1_500).map(|n| start(&n.to_string()))).await;
    sleep(5 * SECOND).await;
    rig.jump(2 * period);
    engine.by_key(JOB, "late").await.unwrap().send(GO, ()).await.unwrap();
    let keys = async || {
        let runs = engine.list(Filter::default()).await.unwrap().runs;
        let mut keys: Vec<_> = runs.into_iter().map(|run| run.key.unwrap_or("child".into())).collect();
        keys.sort();
        keys
    };
    until(async || keys().await == ["child", "failed", "late", "parent", "sleeper"]).await;
    assert_eq!(rig.number("SELECT count(*) FROM sagaline_events").await, Some(1_503));
    assert_eq!(rig.number("SELECT count(DISTINCT run) FROM sagaline_journal").await, Some(5));
    assert!(!start("7").await.unwrap().deduplicated());

    engine.by_key(JOB, "failed").await.unwrap().dismiss("seen to").await.unwrap();
    engine.by_key(JOB, "parent").await.unwrap().send(GO, ()).await.unwrap();
    sleep(5 * SECOND).await;
    rig.jump(2 * period);
    until(async || keys().await == ["sleeper"]).await;
}
