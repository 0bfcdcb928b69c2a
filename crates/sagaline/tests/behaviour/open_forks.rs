//! Forks whose outcomes the body takes as it likes.

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn law_11_outcomes_come_as_they_finish_and_in_the_same_order_on_replay() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let mut fork = cx.fork("f").each(timed(&[("slow", 300), ("fast", 10)]), after).open().await?;
        while let Some((name, _)) = fork.next(&mut cx).await? {
            plain(&mut cx, &format!("handle {name}")).await?;
        }
        cx.sleep("park", 2 * SECOND).await
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["fast", "handle fast", "slow", "handle slow"]);
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn a_fork_takes_new_branches_until_a_join_seals_it() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let mut fork = cx.fork("f").limit(1).open().await?;
        fork.add("a", |cx| after(cx, (50, "a")))?;
        assert!(fork.next_within(&mut cx, 10 * MS).await?.is_none() && fork.remaining() == 1);
        assert_says(fork.add("a", |cx| after(cx, (0, "twin"))).unwrap_err(), &["two branches named `a`"]);
        fork.add("b", |cx| after(cx, (0, "b")))?;
        fork.add("bad", |cx| after(cx, (0, "bad")))?;
        assert_eq!(outcomes(&fork.all(&mut cx).await.unwrap_err()), ["a succeeded", "b succeeded", "bad failed"]);
        Ok(())
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["a", "b", "bad", "undo b", "undo a"]);
    };
    every_crash(body, |world| world.fails("bad"), check).await;
}

#[tokio::test(start_paused = true)]
async fn law_4_what_still_runs_when_its_scope_ends_is_stopped_and_undone() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let lingering = async |mut cx: Cx<World>| {
            undoable(&mut cx, "lingering").await.and(cx.sleep("long", DAY).await.map(|()| String::new()))
        };
        let inner = cx.scope("inner", async |mut cx| {
            let fork = cx.fork("f").each(timed(&[("done", 0)]), after).branch("lingering", lingering).open().await?;
            cx.sleep("meanwhile", 100 * MS).await.map(|()| fork)
        });
        let mut fork = inner.await?;
        plain(&mut cx, "after").await?;
        assert_says(fork.add("late", |cx| after(cx, (0, "late"))).unwrap_err(), &["has ended with its scope"]);
        assert!(
            matches!(&fork.settled(&mut cx).await?["lingering"], Outcome::Cancelled(why) if why.message() == "its scope ended")
        );
        Ok(())
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects()[2..], ["undo lingering", "after"]);
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn stopping_spares_the_branches_that_are_added_later() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let mut fork = cx.fork("f").each(timed(&[("a", 500), ("b", 500)]), after).open().await?;
        assert_says(fork.stop("z", "typo").unwrap_err(), &["fork `f` has no branch `z`"]);
        fork.stop("a", "not needed")?;
        fork.stop_all("change of plan")?;
        fork.add("c", |cx| after(cx, (2_000, "c")))?;
        let reasons: Vec<_> = fork
            .settled(&mut cx)
            .await?
            .into_values()
            .map(|outcome| outcome.into_result().map_err(|why| why.to_string()))
            .collect();
        assert_eq!(reasons, [Err("not needed".into()), Err("change of plan".into()), Ok("c".into())]);
        Ok(())
    }
    every_crash(body, |_| {}, async |_, run| drop(run.result().await.unwrap())).await;
}

#[tokio::test(start_paused = true)]
async fn a_stopped_branch_is_woken_from_settled() {
    let rig = Rig::new();
    let engine = rig
        .with(async |mut cx| {
            let round = cx.round_with_key::<u8>("r", ["silent"])?;
            let rest = cx.fork("f").outside(round).open().await?;
            let collect = cx.fork("collect").branch("rest", async move |mut cx| rest.settled(&mut cx).await.map(drop));
            collect.deadline(SECOND).settled().await.map(drop)
        })
        .await;
    let run = engine.go().await;
    let ended = tokio::time::timeout(60 * SECOND, run.result()).await;
    assert!(ended.is_ok(), "hangs: {:?}", run.status().await);
}

#[tokio::test(start_paused = true)]
async fn a_branch_that_is_added_after_an_abort_starts_nothing() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let mut fork = cx.fork("f").each(timed(&[("bad", 0)]), after).abort_on_failure().open().await?;
        fork.next(&mut cx).await?;
        fork.add("late", |cx| after(cx, (0, "late")))?;
        assert_eq!(fork.settled(&mut cx).await?["late"].status(), "cancelled");
        Ok(())
    }
    every_crash(body, |world| world.fails("bad"), async |_, run| drop(run.result().await.unwrap())).await;
}
