//! Laws 10 and 11: code that changes under a live run.

use serde::{Deserialize, Serialize};

use crate::support::*;

async fn run_steps(mut cx: Cx<World>, names: &[&str]) -> Result<()> {
    for name in names {
        undoable(&mut cx, name).await?;
    }
    cx.sleep("park", DAY).await?;
    plain(&mut cx, "end").await.map(drop)
}

async fn old(cx: Cx<World>) -> Result<()> {
    run_steps(cx, &["a", "b"]).await
}

async fn park_and_stop<Fut>(rig: &Rig, body: impl Fn(Cx<World>) -> Fut + Send + Sync + 'static)
where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    let engine = rig.with(body).await;
    until_status(&engine.go().await, Status::Parked).await;
    engine.shutdown().await;
}

/// The new code makes the run stuck, undoes nothing, and the old code completes it.
async fn assert_stuck<Fut>(new: impl Fn(Cx<World>) -> Fut + Send + Sync + 'static, reason: &[&str])
where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    let rig = Rig::new();
    park_and_stop(&rig, old).await;
    rig.jump(DAY);
    let engine = rig.with(new).await;
    let error = engine.last_run().await.result().await.unwrap_err();
    assert_eq!((error.kind(), error.status()), (CallErrorKind::Stuck, Some(Status::Stuck)));
    assert_says(error, reason);
    assert_eq!(rig.world.calls(), ["a", "b"]);
    engine.shutdown().await;

    rig.with(old).await.last_run().await.result().await.unwrap();
    assert_eq!(rig.world.calls(), ["a", "b", "end"]);
}

#[tokio::test(start_paused = true)]
async fn law_11_a_step_inserted_swapped_or_removed_makes_the_run_stuck() {
    assert_stuck(
        |cx| run_steps(cx, &["a", "new", "b"]),
        &["reaches step `new` where the run had step `b`", "cx.version"],
    )
    .await;
    assert_stuck(|cx| run_steps(cx, &["b", "a"]), &["reaches step `b` where the run had step `a`"]).await;
    assert_stuck(|cx| run_steps(cx, &["b"]), &["reaches step `b` where the run had step `a`"]).await;
    assert_stuck(|cx| run_steps(cx, &["a"]), &["reaches sleep `park` where the run had step `b`"]).await;
}

#[tokio::test(start_paused = true)]
async fn law_11_a_new_event_or_recorded_value_makes_the_run_stuck() {
    assert_stuck(async |mut cx| cx.emit("new", &()).and(old(cx).await), &["reaches event `new`"]).await;
    assert_stuck(async |mut cx| (cx.now(), old(cx).await).1, &["reaches now"]).await;
}

#[tokio::test(start_paused = true)]
async fn law_11_an_output_with_a_new_required_field_makes_the_run_stuck() {
    #[derive(Serialize, Deserialize)]
    struct Seat {
        row: u8,
    }
    let new = async |mut cx: Cx<World>| {
        let _ = cx.step("a", async |_| Ok(Seat { row: 1 })).await;
        run_steps(cx, &["b"]).await
    };
    assert_stuck(new, &["output of step `a` no longer decodes", "Seat"]).await;
}

#[tokio::test(start_paused = true)]
async fn law_10_a_body_that_fails_panics_or_returns_before_its_recorded_steps_is_stuck() {
    assert_stuck(async |_| Err(Error::permanent("new check")), &["now fails (new check) before step `a`"]).await;
    assert_stuck(async |_| panic!("new bug"), &["new bug", "before step `a`"]).await;
    assert_stuck(async |mut cx| undoable(&mut cx, "a").await.map(drop), &["now returns before step `b`"]).await;
}

#[tokio::test(start_paused = true)]
async fn law_11_a_scope_that_ends_otherwise_makes_the_run_stuck() {
    async fn scoped(mut cx: Cx<World>, extra_step: bool, fails: bool) -> Result<()> {
        let inner = cx.scope("inner", async |mut cx| {
            undoable(&mut cx, "a").await?;
            if extra_step {
                undoable(&mut cx, "extra").await?;
            }
            if fails { Err(Error::permanent("no")) } else { Ok(()) }
        });
        let _ = inner.await;
        run_steps(cx, &[]).await
    }
    for (extra_step, fails, reason) in
        [(true, false, "where the run had the end of scope `inner`"), (false, true, "where it had succeeded")]
    {
        let rig = Rig::new();
        park_and_stop(&rig, |cx| scoped(cx, false, false)).await;
        rig.jump(DAY);
        let engine = rig.with(move |cx| scoped(cx, extra_step, fails)).await;
        assert_says(engine.last_run().await.result().await.unwrap_err(), &["is stuck", reason]);
        assert_eq!(rig.world.calls(), ["a"]);
    }
}

#[tokio::test(start_paused = true)]
async fn law_11_an_undo_that_is_owed_and_has_no_code_makes_the_run_stuck_before_any_undo() {
    let rig = Rig::new();
    park_and_stop(&rig, old).await;
    let engine = rig.with(async |mut cx| plain(&mut cx, "a").await.and(run_steps(cx, &["b"]).await)).await;
    let run = engine.last_run().await;
    run.cancel("stop").await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["is stuck", "step `a` owes its `undo`"]);
    assert_eq!(rig.world.calls(), ["a", "b"]);
    engine.shutdown().await;

    assert_eq!(end_of(&rig.with(old).await.last_run().await).await, Status::Cancelled);
    assert_eq!(rig.world.calls(), ["a", "b", "undo b", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_a_deploy_adds_serves_live_runs() {
    let rig = Rig::new();
    park_and_stop(&rig, async |mut cx| plain(&mut cx, "a").await.and(run_steps(cx, &["b"]).await)).await;
    let run = rig.with(old).await.last_run().await;
    run.cancel("stop").await.unwrap();
    assert!(run.result().await.unwrap_err().ending().unwrap().without_undo.is_empty());
    assert_eq!(rig.world.calls(), ["a", "b", "undo b", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn a_change_inside_a_step_or_in_another_saga_does_no_harm() {
    let rig = Rig::new();
    park_and_stop(&rig, old).await;
    rig.jump(DAY);
    let new = async |mut cx: Cx<World>, ()| {
        let a =
            cx.step("a", async |_| Err::<String, _>(Error::permanent("rewritten"))).retry(Retry::linear(MS)).await?;
        assert_eq!(a, "a");
        run_steps(cx, &["b"]).await
    };
    let engine = rig.open(|builder| builder.saga(SAGA, new).saga(Saga::new("other"), async |_, n: u8| Ok(n))).await;
    engine.last_run().await.result().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_version_marker_lets_old_and_new_runs_share_the_code_and_can_be_retired() {
    async fn marked(mut cx: Cx<World>) -> Result<()> {
        let names: &[&str] = if cx.version("screening", 1)? == 0 { &["a", "b"] } else { &["screen", "a"] };
        for name in names {
            undoable(&mut cx, name).await?;
        }
        cx.sleep("park", DAY).await?;
        let version = cx.version("screening", 1)?;
        plain(&mut cx, &format!("end {version}")).await.map(drop)
    }
    async fn retired(mut cx: Cx<World>) -> Result<()> {
        cx.retire_version("screening")?;
        run_steps(cx, &["screen", "a"]).await
    }
    let rig = Rig::new();
    park_and_stop(&rig, old).await;
    rig.jump(DAY / 2);
    park_and_stop(&rig, marked).await;
    rig.jump(DAY / 2);
    let engine = rig.with(marked).await;
    rig.world.until_called("end 0").await;
    engine.shutdown().await;

    rig.jump(DAY);
    let rolled_back = rig.with(async |mut cx| cx.version("screening", 0).and(old(cx).await)).await;
    assert_says(rolled_back.last_run().await.result().await.unwrap_err(), &["follows version 1 of `screening`"]);
    rolled_back.shutdown().await;
    let engine = rig.with(retired).await;
    engine.last_run().await.result().await.unwrap();
    assert_eq!(rig.world.calls(), ["a", "b", "screen", "a", "end 0", "end"]);
    let fresh = engine.go().await;
    until_status(&fresh, Status::Parked).await;
    assert!(fresh.trail().await.unwrap().entries.iter().all(|entry| entry.kind != "version"));
}

#[tokio::test(start_paused = true)]
async fn law_10_an_unknown_saga_waits_for_a_worker_that_knows_it() {
    const INNER: Saga<(), ()> = Saga::new("inner");
    let outer = async |mut cx: Cx<World>, ()| undoable(&mut cx, "a").await.and(cx.call(INNER, ()).await);
    let rig = Rig::new();
    let partial = rig.open(|builder| builder.saga(SAGA, outer)).await;
    assert_says(partial.run(INNER, ()).await.unwrap_err(), &["`inner` is not registered", "knows [\"saga\"]"]);
    let (alone, nested) = (partial.start(INNER, ()).await.unwrap(), partial.go().await);
    assert_says(nested.result().await.unwrap_err(), &["is stuck", "`inner` is not registered"]);
    assert_eq!(alone.status().await.unwrap(), Status::Queued);
    partial.shutdown().await;

    let full = rig.open(|builder| builder.saga(SAGA, outer).saga(INNER, async |_, ()| Ok(()))).await;
    for id in [alone.id(), nested.id()] {
        full.by_id(id).await.unwrap().result().await.unwrap();
    }
    assert_eq!(rig.world.calls(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_a_deploy_adds_too_late_to_be_run_changes_no_ending() {
    async fn body(mut cx: Cx<World>, has_undos: bool) -> Result<()> {
        let step = async |cx: &mut Cx<World>, name| match has_undos {
            true => undoable(cx, name).undo_unsure(async |_, _, _| Ok(())).await,
            false => plain(cx, name).await,
        };
        let _ = step(&mut cx, "in doubt").await;
        let _ = cx
            .scope("failed", async |mut cx| step(&mut cx, "left").await.and(Err::<(), _>(Error::permanent("no"))))
            .await;
        run_steps(cx, &[]).await
    }
    let rig = Rig::new();
    rig.world.panics("in doubt");
    park_and_stop(&rig, |cx| body(cx, false)).await;
    rig.jump(DAY);
    let run = rig.with(|cx| body(cx, true)).await.last_run().await;
    run.result().await.unwrap();
    let left = run.trail().await.unwrap().ending.unwrap().without_undo;
    assert_eq!(left.iter().map(|left| &*left.step).collect::<Vec<_>>(), ["in doubt", "failed / left"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_the_old_worker_of_a_rolling_deploy_got_stuck_goes_on_when_that_leaves() {
    let rig = Rig::new();
    park_and_stop(&rig, old).await;
    let (fitting, other) = (rig.with(old).await, rig.with(|cx| run_steps(cx, &["other"])).await);
    let run = other.last_run().await;
    tokio::time::sleep(SECOND).await;
    run.send(Channel::new("wake up"), ()).await.unwrap();
    assert_eq!(end_of(&run).await, Status::Stuck);
    other.shutdown().await;
    until_status(&fitting.last_run().await, Status::Parked).await;
}

#[tokio::test(start_paused = true)]
async fn law_11_a_fork_with_other_branches_or_another_join_makes_the_run_stuck() {
    async fn forking(mut cx: Cx<World>, names: &[&'static str], settles: bool) -> Result<()> {
        let fork = cx.fork("f").each(names.iter().map(|name| (name, (0, *name))), after);
        if settles { fork.settled().await.map(drop) } else { fork.all().await.map(drop) }?;
        run_steps(cx, &[]).await
    }
    let changes: [(&[_], _, _); 4] = [
        (&["a"], false, "fork `f` where the run had one that differs"),
        (&["a", "b", "c"], false, r#""branches":2"#),
        (&["b", "a"], false, "branch `b` where the run had branch `f / a`"),
        (&["a", "b"], true, r#""join":"all""#),
    ];
    for (names, settles, reason) in changes {
        let rig = Rig::new();
        park_and_stop(&rig, |cx| forking(cx, &["a", "b"], false)).await;
        rig.jump(DAY);
        let engine = rig.with(move |cx| forking(cx, names, settles)).await;
        assert_says(engine.last_run().await.result().await.unwrap_err(), &["is stuck", reason]);
        assert_eq!(rig.world.calls(), ["a", "b"]);
    }
}
