use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use sagaline::{Happened, Status};

use crate::evidence::{Evidence, Run, step_id};
use crate::interpret::hash;
use crate::world::{Call, Fact, Role};

fn is_durable(run: &Run, call: &Call, [of_effect, of_undo]: [Happened; 2], attempt: Option<u32>) -> bool {
    let happened = if call.role == Role::Effect { of_effect } else { of_undo };
    let mut entries = run.durable_at(call).iter().filter(|entry| entry.happened == happened);
    entries.any(|entry| step_id(entry) == Some(call.step) && (attempt.is_none() || entry.attempt == attempt))
}

pub fn recorded_before_acted_on(run: &Run, _: &Evidence) -> Result<()> {
    let mut made = BTreeMap::new();
    for call in run.calls() {
        let start = [Happened::Started, Happened::UndoStarted];
        ensure!(is_durable(run, call, start, Some(call.number)), "its start was not durable: {call:?}");
        ensure!(made.insert((&call.key, call.number), ()).is_none(), "one start served two attempts: {call:?}");
    }
    Ok(())
}

pub fn keys_are_stable_and_unique(run: &Run, _: &Evidence) -> Result<()> {
    let (mut keys, mut owners) = (BTreeMap::new(), BTreeMap::new());
    for call in run.calls() {
        let owner = (call.step, call.role);
        ensure!(*keys.entry(owner).or_insert(&call.key) == &call.key, "its key changed: {call:?}");
        ensure!(*owners.entry(&call.key).or_insert(owner) == owner, "its key is another's: {call:?}");
    }
    Ok(())
}

pub fn never_runs_after_its_result(run: &Run, evidence: &Evidence) -> Result<()> {
    for call in run.calls().filter(|_| !evidence.may_have_stale_workers) {
        let has_failed = call.role == Role::Effect && is_durable(run, call, [Happened::Failed; 2], None);
        let has_succeeded = is_durable(run, call, [Happened::Succeeded, Happened::Undone], None);
        ensure!(!has_failed && !has_succeeded, "it ran after its result was durable: {call:?}");
    }
    Ok(())
}

pub fn fails_only_by_its_own_fault(run: &Run, evidence: &Evidence) -> Result<()> {
    for entry in run.trail.entries.iter().filter(|entry| entry.kind == "step") {
        let is_this = |call: &&Call| {
            let failed = if call.role == Role::Effect { Happened::AttemptFailed } else { Happened::UndoFailed };
            (entry.happened, step_id(entry), entry.attempt) == (failed, Some(call.step), Some(call.number))
        };
        let is_failure = matches!(entry.happened, Happened::AttemptFailed | Happened::UndoFailed);
        let timed_out = entry.failure.as_ref().is_some_and(|failure| failure.kind() == sagaline::FailureKind::TimedOut);
        let is_own = run.calls().find(is_this).is_some_and(|call| call.is_meant_to_fail);
        // On a real clock, a busy machine can make any step miss its timeout.
        ensure!(
            !is_failure || is_own || (timed_out && !evidence.is_on_virtual_time),
            "the world did not fail it: {entry}"
        );
    }
    let is_sound = evidence.sound_inputs.contains(&hash(run.input().text())) && run.trail.run.parent.is_none();
    let is_cancelled = run.facts.contains(&Fact::CancelAsked(run.trail.run.id));
    ensure!(!is_sound || is_cancelled || run.status() == Status::Completed, "a sound program did not complete");
    Ok(())
}

pub fn sees_the_same_on_replay(run: &Run, _: &Evidence) -> Result<()> {
    let mut histories = BTreeMap::new();
    for call in run.calls() {
        ensure!(
            *histories.entry(&call.key).or_insert(call.history) == call.history,
            "its body saw otherwise: {call:?}"
        );
    }
    ensure!(!run.facts.contains(&Fact::Early(run.trail.run.id)), "a sleep ended early");
    Ok(())
}
