//! Repairing, dismissing and running again.

use sagaline::{Filter, Resolution};

use crate::support::*;

async fn booking(mut cx: Cx<World>) -> Result<()> {
    for name in ["a", "b", "c"] {
        undoable(&mut cx, name).undo_retry(Retry::constant(2 * SECOND).attempts(2)).await?;
    }
    plain(&mut cx, "d").await.map(drop)
}

async fn fail_with_b_standing(rig: &Rig) -> (Process, RunHandle<()>) {
    rig.world.fails("d");
    rig.world.fails("undo b");
    let engine = rig.with(booking).await;
    let run = engine.start(SAGA, ()).key("k").tenant("acme").metadata("a", "1").await.unwrap();
    assert_eq!(standing(&run.result().await.unwrap_err()), ["b"]);
    (engine, run)
}

async fn unresolved(engine: &Process) -> usize {
    engine
        .list(Filter { statuses: vec![Status::Failed], unresolved: true, ..Filter::default() })
        .await
        .unwrap()
        .runs
        .len()
}

#[tokio::test(start_paused = true)]
async fn law_6_a_repair_undoes_what_stands_and_changes_neither_the_ending_nor_its_event() {
    let rig = Rig::new();
    let (engine, run) = fail_with_b_standing(&rig).await;
    let before = rig.world.calls().len();
    assert_says(run.repair().await.unwrap_err(), &["is not repaired", "`b` (undo failed: no undo b)"]);
    assert_eq!(unresolved(&engine).await, 1);

    rig.world.heal();
    run.repair().await.unwrap();
    assert_eq!(rig.world.calls()[before..], ["undo b"; 3]);
    assert_eq!(rig.world.effects().len(), 7, "the undo keeps its key");
    let trail = run.trail().await.unwrap();
    assert!(trail.standing.is_empty() && trail.run.resolution == Some(Resolution::Repaired));
    assert_eq!(standing(&run.result().await.unwrap_err()), ["b"]);
    assert_eq!((event_types(&run).await, unresolved(&engine).await), (vec!["sagaline.run.failed".to_owned()], 0));
    assert_eq!(run.repair().await.unwrap_err().kind(), CallErrorKind::WrongStatus);
}

#[tokio::test(start_paused = true)]
async fn a_repair_survives_a_crash_and_is_stuck_on_the_wrong_code() {
    let rig = Rig::new();
    let (first, run) = fail_with_b_standing(&rig).await;
    first.shutdown().await;
    let wrong = rig.with(async |_| Ok(())).await;
    assert_says(wrong.last_run().await.repair().await.unwrap_err(), &["is stuck", "does not match the code"]);
    wrong.shutdown().await;

    rig.world.heal();
    rig.world.hangs_once("undo b");
    let second = rig.with(booking).await;
    tokio::time::timeout(SECOND, second.last_run().await.repair()).await.unwrap_err();
    second.crash().await;
    let _third = rig.with(booking).await;
    until(async || run.info().await.unwrap().resolution == Some(Resolution::Repaired)).await;
    assert_eq!(rig.world.keys("undo b").len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_step_in_doubt_is_repaired_by_an_undo_unsure_that_a_deploy_adds() {
    let rig = Rig::new();
    rig.world.panics("a");
    let first = rig.with(async |mut cx| undoable(&mut cx, "a").await.map(drop)).await;
    let run = first.run(SAGA, ()).handle().await.unwrap();
    assert_says(run.repair().await.unwrap_err(), &["`a` (in doubt: panicked: boom)"]);
    first.shutdown().await;
    let second = rig.with(async |mut cx| {
        let step = undoable(&mut cx, "a").undo_unsure(async |world, key, attempt| {
            world.call(&key, &attempt).await?;
            attempt.emit("voided", &())
        });
        step.await.map(drop)
    });
    second.await.last_run().await.repair().await.unwrap();
    assert_eq!(rig.world.calls(), ["a", &rig.world.keys("a")[0]]);
    assert_eq!(event_types(&run).await, ["sagaline.run.failed", "voided"]);
}

#[tokio::test(start_paused = true)]
async fn a_dismissed_run_keeps_its_ending_and_the_note() {
    let rig = Rig::new();
    let (engine, run) = fail_with_b_standing(&rig).await;
    run.dismiss("refunded by phone").await.unwrap();
    assert_says(run.trail().await.unwrap(), &["failed, dismissed", "may still stand: `b`", "refunded by phone"]);
    assert_eq!(unresolved(&engine).await, 0);
    assert_says(run.resume().await.unwrap_err(), &["is failed; only a stuck run can be resumed"]);
}

#[tokio::test(start_paused = true)]
async fn running_again_makes_a_linked_run_that_takes_a_free_key() {
    let rig = Rig::new();
    let (_engine, failed) = fail_with_b_standing(&rig).await;
    rig.world.heal();
    rig.world.takes_once("a", SECOND);
    let second = failed.run_again().await.unwrap();
    assert_eq!(failed.run_again().await.unwrap().id(), second.id(), "the key makes asking twice harmless");
    assert_eq!(second.run_again().await.unwrap_err().kind(), CallErrorKind::WrongStatus);
    second.result().await.unwrap();
    let info = second.info().await.unwrap();
    assert_eq!(
        (info.rerun_of, &*info.tenant, info.key.as_deref(), info.metadata.len()),
        (Some(failed.id()), "acme", Some("k"), 1)
    );

    let third = second.run_again().await.unwrap();
    third.result().await.unwrap();
    assert_eq!(third.info().await.unwrap().key, None);
    assert_eq!(rig.world.effects().iter().filter(|name| *name == "a").count(), 3);
}
