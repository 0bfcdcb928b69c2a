//! Forks that meet a shutdown, a limit or a deadline.

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_fork_over_the_record_limit_gives_each_branch_an_outcome() {
    let rig = Rig::new();
    let limits = sagaline::Limits { run_records: 10, ..Default::default() };
    let body = async |mut cx: Cx<World>, ()| {
        cx.fork("f").each((0..12).map(|i| (i, i)), async |_, _: u32| Ok(())).all().await.map(drop)
    };
    let engine = rig.open(|b| b.limits(limits).saga(SAGA, body)).await;
    let run = engine.go().await;
    assert_says(run.result().await.unwrap_err(), &["`run_records`"]);
    let trail = run.trail().await.unwrap().to_string();
    assert!(!trail.contains("dropped"), "{trail}");
}

#[tokio::test(start_paused = true)]
async fn law_10_a_cancel_after_a_shutdown_is_not_stuck() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "charge").await?;
        let ship = async |mut cx: Cx<World>| {
            cx.uuid();
            plain(&mut cx, "ship").await
        };
        cx.fork("f").branch("ship", ship).all().await.map(drop)
    }
    let rig = Rig::new();
    rig.world.takes_once("charge", 100 * MS);
    let first = rig.with(body).await;
    let id = first.go().await.id();
    rig.world.until_called("charge").await;
    first.shutdown().await;
    let client = rig.open(|b| b).await;
    let run = client.by_id(id).await.unwrap();
    run.cancel("changed my mind").await.unwrap();
    let _second = rig.with(body).await;
    let error = run.result().await.unwrap_err();
    assert_eq!(error.status(), Some(Status::Cancelled), "{error}; {:?}", rig.world.calls());
}

#[tokio::test(start_paused = true)]
async fn law_10_a_deadline_after_a_shutdown_stops_only_its_branch() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "charge").await?;
        let extras = async |mut cx: Cx<World>| {
            plain(&mut cx, "look up").await?;
            cx.fork("inner").branch("a", async |mut cx| plain(&mut cx, "a").await).all().await
        };
        cx.fork("optional")
            .branch("extras", extras)
            .branch("other", async |mut cx| plain(&mut cx, "other").await)
            .deadline(10 * SECOND)
            .settled()
            .await
            .map(drop)
    }
    let rig = Rig::new();
    rig.world.takes_once("look up", 100 * MS);
    rig.world.takes_once("other", 200 * MS);
    let first = rig.with(body).await;
    first.go().await;
    rig.world.until_called("look up").await;
    first.shutdown().await;
    rig.jump(60 * SECOND);
    let second = rig.with(body).await;
    if let Err(error) = second.last_run().await.result().await {
        panic!("{error}; {:?}", rig.world.calls());
    }
}

#[tokio::test(start_paused = true)]
async fn all_with_a_deadline_gives_the_first_failure() {
    let rig = Rig::new();
    let engine = rig
        .with(async |mut cx| {
            let fork = cx
                .fork("f")
                .branch("pay", async |_| Err::<(), _>(Error::permanent("card declined")))
                .branch("slow", async |mut cx| cx.sleep("wait", DAY).await);
            fork.deadline(SECOND).all().await.map(drop)
        })
        .await;
    assert_says(engine.go().await.result().await.unwrap_err(), &["card declined"]);
}
