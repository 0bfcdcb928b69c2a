//! `first` and `quorum`.

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn law_4_a_race_does_not_wait_for_its_losers_but_the_run_does() {
    let rig = Rig::new();
    rig.world.takes_once("slow", 10 * SECOND);
    let engine = rig.with(async |mut cx| {
        let (name, output) =
            cx.fork("f").each(timed(&[("slow", 0), ("fast", 10), ("asleep", 500)]), after).first().await?;
        plain(&mut cx, &format!("{name} won with {output}")).await.map(drop)
    });
    let (run, start) = (engine.await.go().await, rig.now());
    rig.world.until_called("fast won with fast").await;
    assert!(rig.now() < start + 20 * MS);
    run.result().await.unwrap();
    assert_eq!(rig.world.calls(), ["slow", "fast", "fast won with fast", "undo slow"]);
    assert_eq!(branch_ends(&run).await, ["fast succeeded", "asleep cancelled", "slow cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn law_11_the_recorded_winner_wins_again() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let (winner, _) = cx.fork("f").each(timed(&[("a", 0), ("b", 0)]), after).first().await?;
        plain(&mut cx, &format!("{winner} won")).await?;
        cx.sleep("park", 2 * SECOND).await
    }
    let prepare = |world: &World| (0..2).for_each(|_| world.takes_once("a", 100 * MS));
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects()[2..], ["b won", "undo a"]);
    };
    every_crash(body, prepare, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_15_two_of_five_gives_five_outcomes_and_undoes_the_late_success() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let branches = timed(&[("a", 0), ("b", 0), ("late", 0), ("d", 50), ("e", 50)]);
        let winners = cx.fork("f").each(branches, after).limit(3).quorum(2).await?;
        assert!(winners.len() == 2 && !winners.contains_key("late"));
        cx.sleep("park", 2 * SECOND).await
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects()[3..], ["undo late"]);
        let mut ends = branch_ends(&run).await;
        ends.sort();
        assert_eq!(ends, ["a succeeded", "b succeeded", "d cancelled", "e cancelled", "late cancelled"]);
    };
    every_crash(body, |world| (0..2).for_each(|_| world.takes_once("late", MS)), check).await;
}

#[tokio::test(start_paused = true)]
async fn a_quorum_out_of_reach_fails_at_once_and_undoes_its_winners() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let branches = timed(&[("a", 0), ("x", 10), ("y", 20), ("d", 86_400_000), ("e", 86_400_000)]);
        let error = cx.fork("f").each(branches, after).quorum(4).await.unwrap_err();
        assert_says(&error, &["no y", "cannot get 4 of 5"]);
        assert_eq!(outcomes(&error), ["a succeeded", "x failed", "y failed", "d cancelled", "e cancelled"]);
        plain(&mut cx, "plan b").await.map(drop)
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["a", "x", "y", "undo a", "plan b"]);
    };
    every_crash(body, |world| ["x", "y"].iter().for_each(|name| world.fails(name)), check).await;
}

#[tokio::test(start_paused = true)]
async fn law_4_losers_are_undone_before_their_parent_unwinds() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "before").await?;
        cx.fork("f").each(timed(&[("slow", 0), ("fast", 10)]), after).first().await?;
        Err(Error::permanent("no"))
    }
    let check = async |world: &World, run: RunHandle<_>| {
        assert_eq!(end_of(&run).await, Status::Compensated);
        assert_eq!(world.effects(), ["before", "slow", "fast", "undo fast", "undo slow", "undo before"]);
    };
    every_crash(body, |world| (0..2).for_each(|_| world.takes_once("slow", 500 * MS)), check).await;
}

#[tokio::test(start_paused = true)]
async fn a_loser_whose_undo_fails_unwinds_the_whole_run() {
    let rig = Rig::new();
    rig.world.takes_once("slow", 100 * MS);
    rig.world.fails("undo slow");
    let engine =
        rig.with(async |mut cx| cx.fork("f").each(timed(&[("slow", 0), ("fast", 0)]), after).first().await.map(drop));
    assert_eq!(standing(&engine.await.run(SAGA, ()).await.unwrap_err()), ["f / slow / slow"]);
    assert_eq!(rig.world.effects(), ["slow", "fast", "undo slow", "undo fast"]);
}

#[tokio::test(start_paused = true)]
async fn the_rest_can_go_on_and_be_collected_before_the_next_round() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        for _ in 0..2 {
            let race = cx.fork("f").each(timed(&[("bad", 0), ("a", 10), ("b", 50), ("c", 90)]), after).first();
            let ((winner, _), mut rest) = race.keep_rest().await?;
            plain(&mut cx, &format!("{winner} won")).await?;
            let mut seen = Vec::new();
            for _ in 0..2 {
                seen.extend(rest.next(&mut cx).await?);
            }
            seen.extend(rest.settled(&mut cx).await?);
            let seen: Vec<_> = seen.iter().map(|(name, outcome)| format!("{name} {}", outcome.status())).collect();
            assert_eq!(seen, ["bad failed", "b succeeded", "c succeeded"]);
        }
        Ok(())
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["bad", "a", "a won", "b", "c"].repeat(2));
    };
    every_crash(body, |world| world.fails("bad"), check).await;
}
