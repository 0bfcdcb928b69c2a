//! Child runs.

use sagaline::{Builder, Filter, Limits, RunId};

use crate::support::*;

const CHILD: Saga<String, String> = Saga::new("child");

async fn child(mut cx: Cx<World>, name: String) -> Result<String> {
    let output = undoable(&mut cx, &name).undo_retry(Retry::NEVER).await?;
    match &*name {
        "sleeps" => cx.sleep("long", DAY).await.map(|()| output),
        "fails" => Err(Error::permanent("out of stock").with_details(&42)),
        _ => Ok(output),
    }
}

async fn family<Fut>(rig: &Rig, parent: fn(Cx<World>) -> Fut) -> Process
where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    rig.open(|builder: Builder<World>| builder.saga(SAGA, move |cx, ()| parent(cx)).saga(CHILD, child)).await
}

async fn children_of(engine: &Process, parent: RunId) -> Vec<Status> {
    let page = engine.list(Filter { parent: Some(parent), ..Filter::default() }).await.unwrap();
    page.runs.iter().rev().map(|run| run.status).collect()
}

#[tokio::test(start_paused = true)]
async fn a_child_runs_once_through_any_crash_and_is_undone_like_a_step() {
    async fn parent(mut cx: Cx<World>) -> Result<()> {
        let call = cx
            .child(CHILD, "a".into())
            .undo(async |world, output, attempt| world.call(&format!("reverse {output}"), &attempt).await.map(drop));
        assert_eq!(call.await?, "a");
        cx.child(CHILD, "b".into()).await?;
        cx.child(CHILD, "fails".into()).await.map(drop)
    }
    for commit in 0..60 {
        let rig = Rig::new();
        let first = family(&rig, parent).await;
        let id = first.tenant("acme").start(SAGA, ()).await.unwrap().id();
        let mut commits = 0..;
        first.store.plan(move |_| {
            (commits.next() == Some(commit / 2)).then_some(if commit % 2 == 0 {
                Fault::CrashBefore
            } else {
                Fault::CrashAfter
            })
        });
        until(async || first.store.has_crashed()).await;
        let second = family(&rig, parent).await;
        let error = second.by_id(id).await.unwrap().result().await.unwrap_err();
        assert_says(&error, &["was compensated: child `child#3`", "ended compensated: out of stock"]);
        assert_eq!((error.details(), &*error.ending().unwrap().without_undo[0].step), (Some(42), "child#2"));
        assert_eq!(rig.world.effects(), ["a", "b", "fails", "undo fails", "reverse a"]);
        assert_eq!(children_of(&second, id).await, [Status::Completed, Status::Completed, Status::Compensated]);
        assert_eq!(second.tenant("acme").list(Filter::default()).await.unwrap().runs.len(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_parent_cancels_the_children_that_it_owns_before_its_own_undos() {
    async fn parent(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "before").await?;
        cx.child(CHILD, "sleeps".into()).detach().await?;
        cx.child(CHILD, "sleeps".into()).await.map(drop)
    }
    let rig = Rig::new();
    let engine = family(&rig, parent).await;
    let run = engine.go().await;
    until(async || children_of(&engine, run.id()).await == [Status::Parked; 2]).await;
    until_status(&run, Status::Parked).await;
    run.cancel("stop").await.unwrap();
    assert_eq!(end_of(&run).await, Status::Cancelled);
    assert_eq!(children_of(&engine, run.id()).await, [Status::Parked, Status::Cancelled]);
    assert_eq!(rig.world.calls(), ["before", "sleeps", "sleeps", "undo sleeps", "undo before"]);
    assert_says(
        run.trail().await.unwrap(),
        &[&format!("child `child#2` opened as run {}", engine.last_run().await.id())],
    );
}

#[tokio::test(start_paused = true)]
async fn a_child_that_loses_a_race_or_is_dropped_is_cancelled() {
    async fn parent(mut cx: Cx<World>) -> Result<()> {
        let call = async |mut cx: Cx<World>, name: &str| cx.child(CHILD, name.into()).await;
        cx.fork("f").each([("slow", "sleeps"), ("fast", "a")], call).first().await?;
        tokio::time::timeout(5 * MS, cx.child(CHILD, "sleeps".into())).await?.map(drop)
    }
    let rig = Rig::new();
    let engine = family(&rig, parent).await;
    let run = engine.go().await;
    assert_eq!(standing(&run.result().await.unwrap_err()), ["child"]);
    until(async || children_of(&engine, run.id()).await == [Status::Cancelled, Status::Completed, Status::Cancelled])
        .await;
}

#[tokio::test(start_paused = true)]
async fn law_7_a_child_that_failed_makes_its_parent_fail_even_if_that_goes_on() {
    async fn parent(mut cx: Cx<World>) -> Result<()> {
        assert!(cx.child(CHILD, "fails".into()).await.unwrap_err().is_unsure());
        Ok(())
    }
    let rig = Rig::new();
    rig.world.fails("undo fails");
    let error = family(&rig, parent).await.run(SAGA, ()).await.unwrap_err();
    assert_eq!((error.status(), standing(&error)), (Some(Status::Failed), vec!["child"]));
    assert_says(error, &["may still stand: `fails` (undo failed"]);
}

#[tokio::test(start_paused = true)]
async fn parents_that_fill_every_slot_make_room_for_their_children() {
    let parent = async |mut cx: Cx<World>, ()| {
        let call = async |mut cx: Cx<World>, ()| cx.child(CHILD, "a".into()).await;
        cx.fork("f").each((0..50).map(|n| (n, ())), call).all().await.map(drop)
    };
    let rig = Rig::new();
    let limits = Limits { live_runs: 2, ..Limits::default() };
    let engine = rig.open(|builder| builder.limits(limits).saga(SAGA, parent).saga(CHILD, child)).await;
    for run in engine.start_batch((0..4).map(|_| engine.start(SAGA, ()))).await {
        run.unwrap().result().await.unwrap();
    }
    assert_eq!(rig.world.effects().len(), 200);
}

#[tokio::test(start_paused = true)]
async fn law_9_a_childs_derived_key_holds_and_only_a_detached_child_attaches() {
    const KEYED: Saga<String, String> = CHILD.key_from(|_| "k".into());
    async fn parent(mut cx: Cx<World>) -> Result<()> {
        let holder = cx.child(KEYED, "a".into()).detach().await?;
        assert_eq!(cx.child(KEYED, "a".into()).detach().await?, holder);
        assert_says(cx.child(KEYED, "b".into()).detach().await.unwrap_err(), &[&format!("is held by run {holder}")]);
        assert_says(cx.child(KEYED, "a".into()).await.unwrap_err(), &["is held by run"]);
        Ok(())
    }
    let rig = Rig::new();
    let engine = family(&rig, parent).await;
    engine.run(SAGA, ()).await.unwrap();
    assert_eq!(engine.by_key(KEYED, "k").await.unwrap().result().await.unwrap(), "a");
    assert_eq!(rig.world.calls(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn parents_that_poll_let_their_children_run() {
    const CHILD: Saga<(), ()> = Saga::new("child");
    async fn parent(mut cx: Cx<World>, (): ()) -> Result<()> {
        let mut open = cx.fork("f").branch("c", async |mut cx| cx.child(CHILD, ()).await).open().await?;
        while open.next_within(&mut cx, SECOND).await?.is_none() {}
        Ok(())
    }
    let rig = Rig::new();
    let limits = sagaline::Limits { live_runs: 1, ..Default::default() };
    let engine = rig.open(|b| b.limits(limits).saga(SAGA, parent).saga(CHILD, async |_, ()| Ok(()))).await;
    let run = engine.go().await;
    assert!(tokio::time::timeout(120 * SECOND, run.result()).await.is_ok(), "the child never ran");
}

#[tokio::test(start_paused = true)]
async fn children_do_not_use_up_the_message_limit() {
    const CHILD: Saga<(), ()> = Saga::new("child");
    const CH: Channel<u32> = Channel::new("ch");
    async fn parent(mut cx: Cx<World>, (): ()) -> Result<()> {
        for _ in 0..3 {
            cx.child(CHILD, ()).await?;
        }
        plain(&mut cx, "ready").await?;
        cx.recv(CH).await.map(drop)
    }
    let rig = Rig::new();
    let limits = sagaline::Limits { run_messages: 3, ..Default::default() };
    let engine = rig.open(|b| b.limits(limits).saga(SAGA, parent).saga(CHILD, async |_, ()| Ok(()))).await;
    let run = engine.go().await;
    rig.world.until_called("ready").await;
    run.send(CH, 1).await.unwrap();
    assert_eq!(end_of(&run).await, Status::Completed);
}
