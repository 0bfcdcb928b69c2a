//! Applies a fork's policy at the moment that a branch is lost or succeeds, or its deadline passes. Each decision
//! is recorded along with its cause, so a replay never has to make it again.

use super::Run;
use super::core::Core;
use crate::journal::{EntryId, Failure, FailureKind, Join, Kind, Plain};

impl Run {
    /// For a branch that has just been doomed by itself.
    pub(super) fn branch_lost(&self, core: &mut Core, branch: EntryId, cause: &Failure) {
        let fork = core.state[branch].scope;
        let Some(policy) = core.state[fork].kind.policy() else { return };
        let left = core.state[fork].children.len() - core.state.tally(fork).lost as usize;
        match (policy.join, policy.abort) {
            (Join::All, true) => self.doom(core, fork, core.blame(branch, cause)),
            (Join::Quorum { need, .. }, _) if left < need as usize => {
                let mut cause = core.blame(branch, cause);
                let (name, count) = (core.state.describe(fork), core.state[fork].children.len());
                cause.message = format!("{} (so {name} cannot get {need} of {count})", cause.message);
                self.doom(core, fork, cause);
            }
            (_, true) if !cause.is_cancelled() => self.stop_fork(core, fork, &core.blame(branch, cause).as_stop()),
            _ => {}
        }
    }

    pub(super) fn branch_ended(&self, core: &mut Core, branch: EntryId, succeeded: bool) {
        let fork = core.state[branch].scope;
        let Some(policy) = core.state[fork].kind.policy() else { return };
        let deadline = policy.deadline;
        if succeeded && policy.join == (Join::Quorum { need: core.state.tally(fork).succeeded, keep_rest: false }) {
            self.stop_fork(core, fork, &Failure::stop("it lost the race"));
        }
        if let Some(deadline) = deadline.filter(|_| core.state.all_ended(fork)) {
            core.deadlines.remove(&(deadline, fork));
        }
        if let Some(join) = core.live[fork as usize].joined_by {
            core.wake(join);
        }
    }

    /// Stops the branches that still run, each to be undone by itself.
    pub(super) fn stop_fork(&self, core: &mut Core, fork: EntryId, reason: &Failure) {
        self.stop_branches(core, core.state[fork].children.clone(), reason);
    }

    pub(super) fn stop_branches(&self, core: &mut Core, branches: Vec<EntryId>, reason: &Failure) {
        for branch in branches {
            if core.state[branch].outcome.is_none() && core.state.doom(branch).is_none() {
                self.doom(core, branch, reason.clone());
            }
        }
    }

    pub(super) fn expire_next_fork(&self, core: &mut Core) {
        let Some((_, fork)) = core.deadlines.pop_first() else { return };
        let tally = core.state.tally(fork);
        let cause = match (core.state[fork].kind.policy().map(|policy| policy.join), tally.first_failed) {
            (Some(Join::All), Some(branch)) => {
                core.state[branch].unwinding.as_ref().map(|(_, cause)| core.blame(branch, cause))
            }
            (Some(Join::All), None) => Some(core.too_late(fork)),
            (Some(Join::Quorum { need, .. }), _) if tally.succeeded < need => Some(core.too_late(fork)),
            _ => None,
        };
        match cause.filter(|_| core.state.doom(fork).is_none()) {
            Some(cause) => self.doom(core, fork, cause),
            None => self.stop_fork(core, fork, &Failure::stop(core.too_late(fork))),
        }
    }

    /// Stops any branch around `scope` whose deadline has passed, when something is about to begin in it.
    pub(super) fn heed_deadlines(&self, core: &mut Core, scope: EntryId) {
        let Some(now) = core.deadlines.first().map(|_| self.env.now()) else { return };
        let state = &core.state;
        let is_late = |&id: &EntryId| {
            state[id].kind == Kind::Branch
                && state[state[id].scope].kind.deadline().is_some_and(|deadline| deadline < now)
        };
        if let Some(branch) = state.ancestry(scope).filter(is_late).last() {
            self.stop_branches(core, vec![branch], &Failure::stop(core.too_late(core.state[branch].scope)));
        }
    }

    /// A branch that is added to a fork which has aborted is stopped like the others.
    pub(super) fn branch_added(&self, core: &mut Core, branch: EntryId) {
        let fork = core.state[branch].scope;
        let aborts = core.state[fork].kind.policy().is_some_and(|policy| policy.abort);
        if let Some(failed) = core.state.tally(fork).first_failed.filter(|_| aborts)
            && let Some((_, cause)) = &core.state[failed].unwinding
        {
            let reason = core.blame(failed, cause).as_stop();
            self.stop_branches(core, vec![branch], &reason);
        }
    }
}

impl Core {
    pub(super) fn watch_deadline(&mut self, fork: EntryId) {
        if let Some(deadline) = self.state[fork].kind.deadline().filter(|_| !self.state.all_ended(fork)) {
            self.deadlines.insert((deadline, fork));
        }
    }

    /// A branch's failure as that of its fork.
    pub(super) fn blame(&self, branch: EntryId, failure: &Failure) -> Failure {
        let fork = self.state[branch].scope;
        if failure.is_cancelled()
            && self.state[fork].kind.deadline().is_some()
            && failure.message == Failure::stop(self.too_late(fork)).message
        {
            return self.too_late(fork);
        }
        let mut failure = failure.clone();
        // A step, or a branch of a fork further down, is named already.
        if failure.step.is_none() && failure.branches.is_none() {
            let ended = if failure.is_cancelled() { "was cancelled" } else { "failed" };
            let message = format!("{} {ended}: {}", self.state.describe(branch), failure.message);
            failure.message = Failure::permanent(message).message;
        }
        failure.not_as_a_stop()
    }

    fn too_late(&self, fork: EntryId) -> Failure {
        Failure::new(
            FailureKind::TimedOut,
            format_args!("the deadline of fork `{}` passed", Plain(&self.state[fork].name)),
        )
    }
}
