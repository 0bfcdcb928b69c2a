use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_lock_is_held_across_steps_parks_and_its_own_unwinding_and_is_given_out_in_order() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let guarded = async |mut cx: Cx<World>, (wait_ms, name): (u32, &str)| {
            cx.sleep("arrive", wait_ms * MS).await?;
            let inside = cx.lock("ledger", async |mut cx| {
                undoable(&mut cx, &format!("read {name}")).await?;
                cx.sleep("think", 2 * SECOND).await?;
                plain(&mut cx, &format!("write {name}")).await
            });
            inside.await
        };
        cx.fork("f").each(timed(&[("c", 30), ("a", 10), ("b", 20)]), guarded).settled().await.map(drop)
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["read a", "write a", "read b", "write b", "undo read b", "read c", "write c"]);
    };
    every_crash(body, |world| world.fails("write b"), check).await;
}

#[tokio::test(start_paused = true)]
async fn a_lock_inside_itself_is_an_error_and_a_deadlock_is_stuck_until_it_is_cancelled() {
    async fn take_both(mut cx: Cx<World>, [first, second]: [&str; 2]) -> Result<()> {
        cx.lock(first, async |mut cx| undoable(&mut cx, first).await.and(cx.lock(second, async |_| Ok(())).await)).await
    }
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        assert_says(
            cx.scope("again", |cx| take_both(cx, ["x", "x"])).await.unwrap_err(),
            &["`x` is taken inside itself"],
        );
        cx.fork("f").each([("ab", ["a", "b"]), ("ba", ["b", "a"])], take_both).all().await.map(drop)
    });
    let run = engine.await.go().await;
    assert_says(run.result().await.unwrap_err(), &["is stuck", "wait for each other's locks"]);
    run.cancel("deadlocked").await.unwrap();
    run.resume().await.unwrap();
    assert_eq!(end_of(&run).await, Status::Cancelled);
    assert_eq!(rig.world.calls(), ["x", "undo x", "a", "b", "undo b", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_holder_is_undone_inside_its_lock() {
    let rig = Rig::new();
    let engine = rig
        .with(async |mut cx| {
            let guarded = async |mut cx: Cx<World>, name: &'static str| {
                cx.lock("ledger", async move |mut cx| {
                    undoable(&mut cx, &format!("debit {name}")).await?;
                    cx.sleep("think", SECOND).await?;
                    undoable(&mut cx, &format!("credit {name}")).await?;
                    cx.sleep("think", SECOND).await
                })
                .await
            };
            let mut open = cx.fork("f").each([("a", "a"), ("b", "b")], guarded).open().await?;
            cx.sleep("a while", SECOND * 3 / 2).await?;
            open.stop("a", "no longer wanted")?;
            open.settled(&mut cx).await.map(drop)
        })
        .await;
    engine.go().await.result().await.unwrap();
    assert_eq!(rig.world.calls(), ["debit a", "credit a", "undo credit a", "undo debit a", "debit b", "credit b"]);
}
