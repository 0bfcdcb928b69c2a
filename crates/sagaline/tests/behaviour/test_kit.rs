//! `sagaline::testing`, used as its docs say. These run on Tokio's real clock.

use std::sync::Mutex;

use sagaline::testing::{Fault, Test, explore, replay};
use sagaline::{Builder, Engine};

use crate::support::{
    CallErrorKind, Channel, Cx, DAY, Error, MS, Result, Retry, SAGA, SECOND, Saga, Status, World, assert_says, end_of,
    plain, undoable,
};

const WAIT: Saga<(), u32> = Saga::new("wait");
const GO: Channel<u32> = Channel::new("go");

fn with<Fut>(body: impl Fn(Cx<World>) -> Fut + Send + Sync + 'static) -> Builder<World>
where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    Engine::builder(World::default()).saga(SAGA, move |cx, ()| body(cx))
}

async fn a_then_b(mut cx: Cx<World>) -> Result<()> {
    undoable(&mut cx, "a").await?;
    cx.sleep("a month", 30 * DAY).await?;
    undoable(&mut cx, "b").retry(Retry::constant(SECOND).attempts(3)).await.map(drop)
}

#[tokio::test]
async fn the_clock_moves_only_for_a_caller_that_waits_or_when_it_is_told_to() {
    let test = Test::open(with(a_then_b)).await;
    let (start, run) = (test.now(), test.start(SAGA, ()).await.unwrap());
    tokio::time::sleep(20 * MS).await;
    assert_eq!((test.now(), run.status().await.unwrap()), (start, Status::Parked));
    test.advance(30 * DAY - MS).await;
    assert_eq!(test.attempts(), ["a"]);
    run.result().await.unwrap();
    assert_eq!((test.now(), test.attempts()), (start + 30 * DAY, vec!["a".into(), "b".into()]));
    assert_eq!(run.events().await.unwrap()[0].event_type, "sagaline.run.completed");
}

#[tokio::test]
async fn the_clock_never_jumps_past_a_step_that_works_and_does_past_one_that_hangs() {
    let body = async |mut cx: Cx<World>| {
        let work = async |mut cx: Cx<World>| {
            let really_work = |_| async { Ok(tokio::task::spawn_blocking(|| std::thread::sleep(30 * MS)).await?) };
            cx.step("work", really_work).timeout(DAY).await
        };
        let (winner, ()) = cx
            .fork("f")
            .branch("work", work)
            .branch("timer", async |mut cx| cx.sleep("wait", 2 * DAY).await)
            .first()
            .await?;
        plain(&mut cx, &winner).await.map(drop)
    };
    let test = Test::open(with(body)).await;
    let start = test.now();
    test.run(SAGA, ()).await.unwrap();
    assert!(test.now() < start + DAY);
    test.step("f / work / work").hangs();
    let trail = test.run(SAGA, ()).handle().await.unwrap().trail().await.unwrap();
    assert_says(trail, &["timed out after 86400s"]);
    assert_eq!(test.app().calls(), ["work", "timer"]);
}

#[tokio::test]
async fn steps_and_undos_are_failed_and_replaced_by_name() {
    let test = Test::open(with(a_then_b)).await;
    test.step("a").returns("stand-in");
    test.step("b").times(2).fails(Error::retryable("busy"));
    test.run(SAGA, ()).await.unwrap();
    assert_eq!((test.attempts().join(" "), test.app().calls().join(" ")), ("a b b b".into(), "b".into()));

    test.inject(Fault::fail_step("b"));
    test.undo("a").times(10).runs(async |attempt| Err::<(), _>(Error::retryable(attempt.number())));
    let run = test.run(SAGA, ()).handle().await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["`a` (undo failed: 10)"]);
    run.repair().await.unwrap();
    assert_eq!(test.app().calls(), ["b", "undo stand-in"]);

    test.step("a").returns(7);
    assert_says(test.run(SAGA, ()).await.unwrap_err(), &["its stand-in gave another type"]);
}

#[tokio::test]
async fn a_crash_at_a_chosen_commit_repeats_the_step_in_flight_and_handles_outlive_it() {
    let test = Test::open(with(a_then_b)).await;
    test.inject(Fault::crash_before(2));
    test.run(SAGA, ()).await.unwrap();
    assert_eq!(test.attempts(), ["a", "a", "b"]);
    assert_eq!(test.app().effects(), ["a", "b"]);
}

#[tokio::test]
async fn a_deploy_meets_the_runs_of_the_old_code() {
    let test = Test::open(with(a_then_b)).await;
    let run = test.start(SAGA, ()).await.unwrap();
    test.deploy(with(async |mut cx| plain(&mut cx, "other").await.map(drop))).await;
    assert_eq!(end_of(&run).await, Status::Stuck);
    test.deploy(with(a_then_b)).await;
    test.advance(DAY).await;
    assert_eq!(end_of(&run).await, Status::Completed);
}

#[tokio::test]
#[should_panic(expected = r#"["bb"] never came up; there were 4 commits, and attempts of ["a", "b"]"#)]
async fn a_name_that_matches_nothing_fails_the_test() {
    let test = Test::open(with(a_then_b)).await;
    test.step("bb").fails(Error::permanent("no"));
    test.run(SAGA, ()).await.unwrap();
}

#[tokio::test]
async fn a_caller_that_would_wait_for_ever_is_told() {
    let test = Test::open(with(async |mut cx| cx.recv(GO).await.map(drop))).await;
    let run = test.start(SAGA, ()).await.unwrap();
    assert_says(run.result().await.unwrap_err(), &["would wait for ever"]);
    run.send(GO, 1).await.unwrap();
    run.result().await.unwrap();
}

fn all_or_nothing(world: &World, status: Status) {
    let effects = world.effects();
    let stands = |name: &str| effects.iter().any(|done| done == name) && !effects.contains(&format!("undo {name}"));
    assert_eq!([stands("a"), stands("b")], [status == Status::Completed; 2]);
}

#[tokio::test]
async fn explore_reaches_every_ending_of_a_sound_saga_with_forks_messages_and_children() {
    const CHILD: Saga<(), String> = Saga::new("child");
    let body = async |mut cx: Cx<World>| {
        let a = async |mut cx: Cx<World>| {
            let undo = async |world: std::sync::Arc<World>, _, attempt| world.call("undo a", &attempt).await.map(drop);
            cx.child(CHILD, ()).undo(undo).await
        };
        cx.fork("f").branch("a", a).branch("go", async |mut cx| cx.recv(GO).await).all().await?;
        undoable(&mut cx, "b").await.map(drop)
    };
    let seen = Mutex::new(std::collections::HashSet::new());
    let fresh = || with(body).saga(CHILD, async |mut cx, ()| undoable(&mut cx, "a").await);
    let invariant = |world: &World, status| {
        seen.lock().unwrap().insert(status);
        all_or_nothing(world, status);
    };
    let explored =
        explore(SAGA, (), fresh, invariant).with(|run| run.send(GO, 1).into_future()).most_cases(150).await.unwrap();
    assert_eq!((explored.cases, explored.is_cut_short, seen.lock().unwrap().len()), (150, true, 4));
    assert_says(explore(SAGA, (), fresh, all_or_nothing).await.unwrap_err(), &["case 1 fails", "would wait for ever"]);
}

#[tokio::test]
async fn explore_gives_the_smallest_failing_case_and_that_can_be_run_alone() {
    let body = async |mut cx: Cx<World>| plain(&mut cx, "a").await.and(undoable(&mut cx, "b").await).map(drop);
    let failing = explore(SAGA, (), || with(body), all_or_nothing).await.unwrap_err();
    assert_says(&failing, &["the invariant panicked", r#"`.only([Fault::fail_step("saga: b")])`"#, "step `b` failed"]);
    let alone = explore(SAGA, (), || with(body), all_or_nothing).only(failing.faults.clone()).await.unwrap_err();
    assert_eq!((alone.cases, alone.trail.to_string()), (1, failing.trail.to_string()));
}

#[tokio::test]
async fn explore_finds_a_body_that_does_not_replay() {
    let fresh = || {
        let executions = std::sync::atomic::AtomicU32::new(0);
        with(move |mut cx| {
            let name = executions.fetch_add(1, std::sync::atomic::Ordering::SeqCst).to_string();
            async move { plain(&mut cx, &name).await.map(drop) }
        })
    };
    assert_says(explore(SAGA, (), fresh, |_, _| {}).await.unwrap_err(), &["does not match the code", "crash_after(1)"]);
}

#[tokio::test]
async fn replay_says_which_runs_new_code_would_leave_stuck_and_has_no_effects() {
    let live = Test::open(with(a_then_b)).await;
    let ended = live.run(SAGA, ()).handle().await.unwrap();
    let parked = live.start(SAGA, ()).await.unwrap();
    live.advance(DAY).await;
    let (ended, parked) = (ended.export().await.unwrap(), parked.export().await.unwrap());

    let world = World::default();
    let same = || Engine::builder(world.clone()).saga(SAGA, |cx, ()| a_then_b(cx));
    let as_saved_on_windows = format!("\u{feff}{ended}\n{parked}").replace('\n', "\r\n");
    assert_eq!(replay(same(), &as_saved_on_windows).await.unwrap().to_string(), "0 of 2 runs would be stuck");
    assert!(world.calls().is_empty());

    let renamed = with(async |mut cx| undoable(&mut cx, "z").await.map(drop));
    assert_says(replay(renamed, &parked).await.unwrap(), &["1 of 1", "reaches step `z` where the run had step `a`"]);
    let without_undo = with(async |mut cx| plain(&mut cx, "a").await.and(cx.sleep("a month", DAY).await));
    assert_says(replay(without_undo, &parked).await.unwrap(), &["if it unwinds, step `a` owes its `undo`"]);
    assert_says(replay(Engine::builder(()), &parked).await.unwrap(), &["not registered"]);
    let error = replay(same(), &format!("{parked}{}", &ended[..50])).await.unwrap_err();
    assert!(error.kind() == CallErrorKind::Invalid && error.to_string().contains("line 2"), "{error}");
}

#[tokio::test]
async fn replay_tries_the_undos_of_a_parent() {
    let code = |has_undo: bool, child: bool| {
        Engine::builder(()).saga(WAIT, async |mut cx, ()| cx.recv(GO).await).saga(
            SAGA,
            move |mut cx: Cx<()>, ()| async move {
                let step = cx.step("a", async |_| Ok(()));
                if has_undo {
                    step.undo(async |_, (), _| Ok(())).await?
                } else {
                    step.await?
                }
                if child { cx.child(WAIT, ()).await.map(drop) } else { cx.recv(GO).await.map(drop) }
            },
        )
    };
    let mut found = Vec::new();
    for child in [false, true] {
        let test = Test::open(code(true, child)).await;
        let run = test.start(SAGA, ()).await.unwrap();
        test.advance(DAY).await;
        found.push(replay(code(false, child), &run.export().await.unwrap()).await.unwrap().stuck.len());
    }
    assert_eq!(found, [1, 1]);
}

#[test]
fn a_fault_shows_the_code_that_makes_it() {
    macro_rules! shown_as_written {
        ($($fault:expr),*) => { $(assert_eq!(format!("{:?}", $fault), stringify!($fault));)* };
    }
    shown_as_written!(Fault::fail_step("a"), Fault::fail_undo("a"), Fault::repeat_step("a"), Fault::repeat_undo("a"));
    shown_as_written!(Fault::crash_before(1), Fault::crash_after(1), Fault::cancel_before(1), Fault::cancel_after(1));
}
