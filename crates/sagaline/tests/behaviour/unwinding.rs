//! Laws 4, 5 and 6: a scope succeeds or leaves nothing standing.

use sagaline::{Invalid, Limits};

use crate::support::*;

async fn four_steps(mut cx: Cx<World>) -> Result<()> {
    for name in ["a", "b", "c", "d"] {
        undoable(&mut cx, name).undo_retry(Retry::constant(MS).attempts(2)).await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn law_4_steps_are_undone_in_reverse_order_through_any_crash() {
    let check = async |world: &World, run: RunHandle<_>| {
        let error = run.result().await.unwrap_err();
        assert_eq!(error.failure().unwrap().step(), Some("d"));
        // A crash that cuts `d` off leaves it in doubt.
        let expected = if world.keys("d").len() == 1 && standing(&error).is_empty() {
            Status::Compensated
        } else {
            Status::Failed
        };
        assert_eq!(error.status(), Some(expected));
        assert!(standing(&error).iter().all(|step| *step == "d"));
        assert_eq!(world.effects(), ["a", "b", "c", "d", "undo c", "undo b", "undo a"]);
    };
    every_crash(four_steps, |world| world.fails("d"), check).await;
}

#[tokio::test(start_paused = true)]
async fn law_5_a_run_that_began_to_unwind_never_goes_forward_again() {
    let rig = Rig::new();
    rig.world.fails_once("d", Error::permanent("no d"));
    rig.world.hangs_once("undo a");
    let first = rig.with(four_steps).await;
    first.go().await;
    rig.world.until_called("undo a").await;
    first.crash().await;

    // This code would catch the error and complete.
    let second = rig.with(async |mut cx| {
        for name in ["a", "b", "c", "d", "e"] {
            let _ = undoable(&mut cx, name).await;
        }
        Ok(())
    });
    assert_says(second.await.last_run().await.result().await.unwrap_err(), &["was compensated", "no d"]);
    assert_eq!(rig.world.calls(), ["a", "b", "c", "d", "undo c", "undo b", "undo a", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn law_6_an_undo_that_fails_or_panics_spares_no_other_and_fails_the_run() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        for name in ["a", "b", "c"] {
            undoable(&mut cx, name).undo_retry(Retry::constant(MS).attempts(2)).await?;
        }
        plain(&mut cx, "d").await.map(drop)
    }
    for (break_undo, text) in [(Effects::fails as fn(&Effects, &str), "no undo b"), (Effects::panics, "panicked: boom")]
    {
        let prepare = |world: &World| (world.fails("d"), break_undo(world, "undo b")).0;
        let check = async |world: &World, run: RunHandle<_>| {
            let error = run.result().await.unwrap_err();
            assert_eq!((error.status(), standing(&error)), (Some(Status::Failed), vec!["b"]));
            assert_says(error, &["no d", text]);
            assert_eq!(world.effects(), ["a", "b", "c", "d", "undo c", "undo b", "undo a"]);
        };
        every_crash(body, prepare, check).await;
    }
}

#[tokio::test(start_paused = true)]
async fn law_6_the_ending_lists_steps_that_had_no_undo() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        plain(&mut cx, "mail").await?;
        undoable(&mut cx, "hold").await?;
        panic!("a bug in the body")
    });
    let error = engine.await.run(SAGA, ()).await.unwrap_err();
    assert_says(&error, &["was compensated: panicked: a bug in the body"]);
    assert_eq!(error.ending().unwrap().without_undo.iter().map(|left| &*left.step).collect::<Vec<_>>(), ["mail"]);
    assert_eq!(rig.world.calls(), ["mail", "hold", "undo hold"]);
}

#[tokio::test(start_paused = true)]
async fn law_4_a_failed_scope_is_undone_before_its_parent_hears_and_a_good_one_with_its_parent() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "before").await?;
        let failing = cx.scope("failing", async |mut cx| -> Result<()> {
            undoable(&mut cx, "x").await?;
            cx.scope("deep", async |mut cx| undoable(&mut cx, "y").await).await?;
            Err(Error::permanent("changed my mind"))
        });
        assert_eq!(failing.await.unwrap_err().message(), "changed my mind");
        cx.scope("good", async |mut cx| undoable(&mut cx, "z").await).await?;
        Err(Error::permanent("the end"))
    }
    let check = async |world: &World, run: RunHandle<_>| {
        assert_says(run.result().await.unwrap_err(), &["was compensated: the end"]);
        assert_eq!(world.effects(), ["before", "x", "y", "undo y", "undo x", "z", "undo z", "undo before"]);
    };
    every_crash(body, |_| {}, check).await;
}

#[tokio::test(start_paused = true)]
async fn law_4_an_undo_that_runs_out_of_attempts_unwinds_the_whole_run() {
    async fn body(mut cx: Cx<World>) -> Result<()> {
        undoable(&mut cx, "outer").await?;
        let inner = cx.scope("inner", async |mut cx| {
            undoable(&mut cx, "x").undo_retry(Retry::NEVER).await?;
            Err::<(), _>(Error::permanent("no"))
        });
        let _ = inner.await;
        let _ = undoable(&mut cx, "fallback").await;
        Ok(())
    }
    let check = async |world: &World, run: RunHandle<_>| {
        assert_eq!(standing(&run.result().await.unwrap_err()), ["inner / x"]);
        assert_eq!(world.effects(), ["outer", "x", "undo x", "undo outer"]);
    };
    every_crash(body, |world| world.fails("undo x"), check).await;
}

#[tokio::test(start_paused = true)]
async fn a_nested_saga_has_its_own_checks_and_policy_and_shares_the_journal() {
    const INNER: Saga<String, String> = Saga::<String, String>::new("inner")
        .retry(Retry::constant(MS))
        .check_input(|name| if name.is_empty() { Err(Invalid::new("name", "is empty")) } else { Ok(()) })
        .check_output(|name| if name == "bad" { Err(Invalid::new("", "is bad")) } else { Ok(()) });
    async fn outer(mut cx: Cx<World>, (): ()) -> Result<()> {
        assert_eq!(cx.call(INNER, "good".into()).await?, "good");
        assert_says(cx.call(INNER, String::new()).await.unwrap_err(), &["input of `inner`", "at `name`: is empty"]);
        cx.call(INNER, "bad".into()).await.map(drop)
    }
    let rig = Rig::new();
    rig.world.fails_once("good", Error::retryable("busy"));
    let inner = async |mut cx: Cx<World>, name: String| undoable(&mut cx, &name).await;
    let engine = rig.open(|builder| builder.saga(SAGA, outer).saga(INNER, inner)).await;
    let run = engine.run(SAGA, ()).handle().await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["the output of `inner` is invalid: is bad"]);
    assert_eq!(rig.world.calls(), ["good", "good", "bad", "undo bad", "undo good"]);
    assert_says(run.trail().await.unwrap(), &["step `inner#2 / bad` undone"]);
    assert_eq!(engine.list(Default::default()).await.unwrap().runs.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_output_that_fails_its_check_unwinds_the_run() {
    const CHECKED: Saga<(), i32> = Saga::new("checked").check_output(|_| Err(Invalid::new("total", "is negative")));
    let rig = Rig::new();
    let engine =
        rig.open(|builder| builder.saga(CHECKED, async |mut cx, ()| undoable(&mut cx, "a").await.map(|_| -1))).await;
    assert_says(engine.run(CHECKED, ()).await.unwrap_err(), &["was compensated", "at `total`: is negative"]);
    assert_eq!(rig.world.calls(), ["a", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn an_undo_reads_why_it_runs() {
    let rig = Rig::new();
    let engine = rig.with(async |mut cx| {
        let tell = async |world: std::sync::Arc<World>, _, attempt: sagaline::Attempt| {
            world
                .call(&format!("{} {}", attempt.cause().unwrap(), attempt.cancel_requested()), &attempt)
                .await
                .map(drop)
        };
        plain(&mut cx, "a").undo(tell).await?;
        plain(&mut cx, "b").await.map(drop)
    });
    rig.world.fails("b");
    engine.await.run(SAGA, ()).await.unwrap_err();
    assert_eq!(rig.world.calls(), ["a", "b", "step `b` failed: no b false"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_past_its_limit_of_records_or_depth_is_unwound_and_told_which() {
    const ENDLESS: Saga<(), ()> = Saga::new("endless");
    const DEEP: Saga<u32, ()> = Saga::new("deep");
    let rig = Rig::new();
    let engine = rig.open(|builder| {
        let endless = async |mut cx: Cx<World>, ()| loop {
            let _ = undoable(&mut cx, "a").await;
        };
        let deep = async |mut cx: Cx<World>, left: u32| if left == 0 { Ok(()) } else { cx.call(DEEP, left - 1).await };
        builder.limits(Limits { run_records: 200, ..Limits::default() }).saga(ENDLESS, endless).saga(DEEP, deep)
    });
    let engine = engine.await;
    assert_says(
        engine.run(ENDLESS, ()).await.unwrap_err(),
        &["was compensated", "limit of 200 records (`run_records`)"],
    );
    assert_eq!((rig.world.keys("a").len(), rig.world.keys("undo a").len()), (100, 100));
    engine.run(DEEP, 64).await.unwrap();
    assert_says(engine.run(DEEP, 65).await.unwrap_err(), &["limit of 64 (`scope_depth`)"]);
}
