//! `all` and `settled`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use sagaline::{Branch, FailureKind, Happened, Join, Limits};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn twelve_branches_keep_their_types_borrow_locals_and_nest() {
    const TYPED: Saga<String, String> = Saga::new("typed");
    struct NotSerde(usize);
    async fn typed(mut cx: Cx<World>, name: String) -> Result<String> {
        let (name, mut touched) = (&name, false);
        let touch = async |_| {
            touched = true;
            Ok(())
        };
        let nested = async |mut cx: Cx<World>| {
            let inner = cx
                .fork("inner")
                .each(name.chars().map(|c| (c, c)), async |mut cx, c| plain(&mut cx, &format!("{name} {c}")).await);
            inner.all().await
        };
        let (a, b, (), d, e, f, g, h, i, j, k, l) = (cx.fork("outer"))
            .branch("a", async |mut cx| plain(&mut cx, name).await)
            .branch("b", async |_| Ok(NotSerde(name.len())))
            .branch("c", touch)
            .branch("d", nested)
            .branch("e", async |_| Ok(5_u8))
            .branch("f", async |_| Ok(6_u16))
            .branch("g", async |_| Ok(7_u32))
            .branch("h", async |_| Ok(8_u64))
            .branch("i", async |_| Ok(9_i8))
            .branch("j", async |_| Ok('j'))
            .branch("k", async |_| Ok(true))
            .branch("l", async |_| Ok(1.5))
            .all()
            .await?;
        Ok(format!("{a} {} {touched} {d:?} {e}{f}{g}{h}{i}{j} {k} {l}", b.0))
    }
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(TYPED, typed)).await;
    assert_eq!(
        engine.run(TYPED, "yx".into()).await.unwrap(),
        r#"yx 2 true {"y": "yx y", "x": "yx x"} 56789j true 1.5"#
    );
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_before_the_join_and_results_keep_the_order_of_declaration() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        drop(cx.fork("never joined").each(timed(&[("x", 0)]), after));
        let branches =
            vec![Branch::new("slow", |cx| after(cx, (50, "slow"))), Branch::new("fast", |cx| after(cx, (0, "fast")))];
        let results = cx.fork("f").branches(branches).branch("last", |cx| after(cx, (10, "last"))).all().await?;
        assert_eq!(
            (results.keys().collect::<Vec<_>>(), &*results["fast"]),
            (vec![&"slow".into(), &"fast".into(), &"last".into()], "fast")
        );
        Ok(())
    });
    engine.await.run(SAGA, ()).await.unwrap();
    assert_eq!(rig.world.calls(), ["fast", "last", "slow"]);
}

#[tokio::test(start_paused = true)]
async fn wrong_declarations_are_errors_that_name_the_fork_and_start_nothing() {
    let body = async |mut cx: Cx<World>, ()| {
        let two = || timed(&[("a", 0), ("b", 0)]);
        assert!(cx.fork("f").each(timed(&[]), after).all().await?.is_empty());
        cx.fork("f").all().await?;
        assert_says(
            cx.fork("f").each(timed(&[("a", 0), ("b", 0), ("a", 0)]), after).all().await.unwrap_err(),
            &["fork `f` has two branches named `a`"],
        );
        assert_says(
            cx.fork("f").each(timed(&[]), after).first().await.unwrap_err(),
            &["cannot wait for 1 of its 0 branches"],
        );
        assert_says(cx.fork("f").each(two(), after).quorum(0).await.unwrap_err(), &["0 of its 2"]);
        assert_says(cx.fork("f").each(two(), after).quorum(3).await.unwrap_err(), &["3 of its 2"]);
        assert_says(cx.fork("f").each(two(), after).limit(0).settled().await.unwrap_err(), &["a limit of 0"]);
        assert_says(
            cx.fork("f").each(timed(&[("", 0)]), after).all().await.unwrap_err(),
            &["branch name in fork `f` is empty"],
        );
        assert_says(
            cx.fork("f").each((0_u64..).map(|n| (n, (0, "a"))), after).all().await.unwrap_err(),
            &["limit of 50 branches"],
        );
        Ok(())
    };
    let rig = Rig::new();
    let engine =
        rig.open(|builder| builder.limits(Limits { fork_branches: 50, ..Limits::default() }).saga(SAGA, body)).await;
    engine.run(SAGA, ()).await.unwrap();
    assert!(rig.world.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn law_4_a_failed_join_drains_and_undoes_all_of_its_branches_in_one_order() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "before").await?;
        let failing = async |mut cx: Cx<World>| {
            cx.sleep("wait", 10 * MS).await?;
            undoable(&mut cx, "second").await?;
            Err(Error::permanent("no").with_details(&7))
        };
        let fork = cx.fork("f").each(timed(&[("first", 0), ("third", 40)]), after).branch("failing", failing);
        fork.all().await.map(drop)
    }
    let check = async |world: &World, run: RunHandle<_>| {
        let error = run.result().await.unwrap_err();
        assert_says(&error, &["was compensated: branch `f / failing` failed: no"]);
        assert_eq!(error.details(), Some(7));
        assert_eq!(outcomes(error.failure().unwrap()), ["first succeeded", "third succeeded", "failing failed"]);
        assert_eq!(
            world.effects(),
            ["before", "first", "second", "third", "undo third", "undo second", "undo first", "undo before"]
        );
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_3_abort_lets_the_attempt_in_flight_finish_wakes_waits_and_undoes_all() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let busy = async |mut cx: Cx<World>| {
            assert!(cx.stopping().is_none());
            undoable(&mut cx, "in flight").await?;
            assert_says(cx.stopping().unwrap(), &["stopped, because step `f / failing / failing` failed"]);
            undoable(&mut cx, "never").await
        };
        let fork = cx.fork("f").each(timed(&[("failing", 10), ("asleep", 900)]), after).branch("busy", busy);
        fork.abort_on_failure().all().await.map(drop)
    }
    let prepare = |world: &World| {
        world.fails("failing");
        (0..2).for_each(|_| world.takes_once("in flight", 100 * MS));
    };
    let check = async |world: &World, run: RunHandle<_>| {
        let error = run.result().await.unwrap_err();
        assert_eq!(error.status(), Some(Status::Compensated));
        assert_eq!(outcomes(error.failure().unwrap()), ["failing failed", "asleep cancelled", "busy cancelled"]);
        assert_eq!(world.effects(), ["in flight", "failing", "undo in flight"]);
    };
    every_crash(body, prepare, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_15_settled_gives_one_outcome_for_each_branch_and_undoes_only_those_that_did_not_succeed() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let (good, bad, panicking, late) = (cx.fork("f").deadline(200 * MS))
            .branch("good", |cx| after(cx, (0, "good")))
            .branch("bad", async |mut cx| undoable(&mut cx, "bad").await.and(Err::<u8, _>(Error::permanent("no"))))
            .branch("panicking", async |mut cx| {
                cx.sleep("wait", 50 * MS).await.map(|()| -> bool { std::panic::resume_unwind(Box::new("boom")) })
            })
            .branch("late", async |mut cx| {
                cx.sleep("wait", 100 * MS).await?;
                undoable(&mut cx, "late").await?;
                cx.sleep("too long", DAY).await
            })
            .settled()
            .await?;
        assert!(matches!((good, bad), (Outcome::Succeeded(_), Outcome::Failed(_))));
        assert!(matches!(panicking, Outcome::Failed(failure) if failure.kind() == FailureKind::Panicked));
        assert!(matches!(late, Outcome::Cancelled(why) if why.message() == "the deadline of fork `f` passed"));
        plain(&mut cx, "next").await.map(drop)
    }
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        assert_eq!(world.effects(), ["good", "bad", "undo bad", "late", "undo late", "next"]);
        assert_eq!(branch_ends(&run).await, ["good succeeded", "bad failed", "panicking failed", "late cancelled"]);
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn a_deadline_fails_all_with_the_outcomes_so_far_even_if_it_passes_while_no_worker_runs() {
    let body = async |mut cx: Cx<World>| {
        cx.fork("f").each(timed(&[("quick", 0), ("slow", 60_000)]), after).deadline(30 * SECOND).all().await.map(drop)
    };
    for is_down in [false, true] {
        let rig = Rig::new();
        let mut engine = rig.with(body).await;
        until_status(&engine.go().await, Status::Parked).await;
        if is_down {
            engine.crash().await;
            rig.jump(DAY);
            engine = rig.with(body).await;
        }
        let error = engine.last_run().await.result().await.unwrap_err();
        assert_eq!(error.failure().unwrap().kind(), FailureKind::TimedOut);
        assert_eq!(outcomes(error.failure().unwrap()), ["quick succeeded", "slow cancelled"]);
        assert_eq!(rig.world.calls(), ["quick", "undo quick"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_bounds_the_branches_that_run_at_once() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        let (running, most) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
        let work = async |mut cx: Cx<World>, n: u32| {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            cx.sleep("work", (n % 3 + 1) * SECOND).await?;
            Ok(running.fetch_sub(1, SeqCst))
        };
        assert_eq!(cx.fork("f").each((0..20).map(|n| (n, n)), work).limit(4).all().await?.len(), 20);
        assert_eq!(most.load(SeqCst), 4);
        Ok(())
    });
    engine.await.run(SAGA, ()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn law_11_branches_that_share_a_variable_replay_in_the_order_of_the_first_execution() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        let order = &Mutex::new(String::new());
        let work = async |mut cx: Cx<World>, name: &str| {
            for _ in 0..2 {
                plain(&mut cx, name).await?;
                order.lock().unwrap().push_str(name);
            }
            Ok(())
        };
        cx.fork("f").each(["a", "b", "c"].map(|name| (name, name)), work).limit(2).all().await?;
        let order = order.lock().unwrap().clone();
        plain(&mut cx, &order).await?;
        cx.sleep("park", 2 * SECOND).await
    }
    let prepare = |world: &World| {
        [("a", 30), ("b", 10), ("b", 30), ("a", 30), ("c", 5)]
            .iter()
            .for_each(|(name, ms)| world.takes_once(name, *ms * MS))
    };
    let check = async |world: &World, run: RunHandle<_>| {
        run.result().await.unwrap();
        let entries = run.trail().await.unwrap().entries;
        let done = entries.iter().filter(|entry| entry.kind == "step" && entry.happened == Happened::Succeeded);
        assert_eq!(done.take(6).map(|entry| &*entry.path[1]).collect::<String>(), *world.effects().last().unwrap());
    };
    every_crash(body, prepare, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_3_cancelling_a_limited_fork_of_ten_thousand_undoes_only_what_had_started() {
    let body = async |mut cx: Cx<World>| {
        cx.fork("f").each((0..10_000).map(|n| (n, (0, "a"))), after).limit(10).all().await.map(drop)
    };
    let rig = Rig::new();
    (0..35).for_each(|_| rig.world.takes_once("a", MS));
    (0..10).for_each(|_| rig.world.hangs_once("a"));
    let first = rig.with(body).await;
    let run = first.go().await;
    until(async || rig.world.calls().len() == 45).await;
    run.cancel("stop").await.unwrap();
    first.crash().await;
    let run = rig.with(body).await.last_run().await;
    assert_eq!((end_of(&run).await, branch_ends(&run).await.len()), (Status::Cancelled, 10_000));
    assert_eq!((rig.world.keys("a").len(), rig.world.keys("undo a").len(), rig.world.effects().len()), (55, 45, 90));
}

#[tokio::test(start_paused = true)]
async fn law_2_paths_that_read_alike_have_different_keys() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        cx.fork("f").each([("a / b", (0, "c")), ("a", (0, "b / c"))], after).all().await.map(drop)
    });
    engine.await.run(SAGA, ()).await.unwrap();
    assert_eq!(rig.world.effects(), ["c", "b / c"]);
}

#[tokio::test(start_paused = true)]
async fn forks_nest_to_the_limit_and_their_failure_can_still_be_read() {
    fn deep(mut cx: Cx<World>) -> std::pin::Pin<Box<dyn Future<Output = Result<()>> + Send>> {
        Box::pin(async move { cx.fork("f").branch("b", deep).all().await.map(drop) })
    }
    let rig = Rig::new();
    let run = rig.with(deep).await.go().await;
    assert_says(run.result().await.unwrap_err(), &["was compensated"]);
    let trail = run.trail().await.unwrap();
    assert_eq!((branch_ends(&run).await.len(), trail.damage), (64, None));
    assert_says(trail.ending.unwrap().cause.unwrap(), &["limit of 64"]);
}

#[tokio::test(start_paused = true)]
async fn the_trail_shows_a_fork_and_its_join() {
    let rig = Rig::new();
    rig.world.fails("b");
    let engine = rig.with(async |mut cx| {
        cx.fork("f")
            .each(timed(&[("a", 0), ("b", 5), ("c", 500)]), after)
            .limit(3)
            .abort_on_failure()
            .settled()
            .await
            .map(drop)
    });
    let trail = engine.await.run(SAGA, ()).handle().await.unwrap().trail().await.unwrap();
    let lines = [
        "fork `f` started (settled, abort on failure, 3 at a time: `a`, `b`, `c`)",
        "join `f` succeeded (settled, abort on failure, 3 at a time: `a` succeeded, `b` failed, `c` cancelled)",
    ];
    assert_says(&trail, &lines);
    let join = trail.entries.iter().rfind(|entry| entry.kind == "join").unwrap().fork.as_ref().unwrap();
    assert_eq!((join.join, join.abort_on_failure, join.branches.len()), (Join::Settled, true, 3));
}
