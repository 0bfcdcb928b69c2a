//! Applies a fork's policy at the moment that a branch is lost or succeeds, or its deadline passes. Each decision
//! is recorded along with its cause, so a replay never has to make it again.

use super::Run;
use super::core::Core;
use crate::journal::{EntryId, Failure, FailureKind, Join, Kind, Plain, Timestamp};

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

    /// Stops the forks whose time is up. The driver calls this only when the body is blocked, so that what was ready
    /// in time still counts after a run has been down over a deadline.
    pub(super) fn expire_forks(&self, core: &mut Core) {
        while let Some(&(_, fork)) = core.deadlines.first().filter(|(deadline, _)| *deadline <= self.env.now()) {
            core.deadlines.pop_first();
            let is_undecided = match core.state[fork].kind.policy().map(|policy| policy.join) {
                Some(Join::All) => true,
                Some(Join::Quorum { need, .. }) => core.state.tally(fork).succeeded < need,
                _ => false,
            };
            if is_undecided && core.state.doom(fork).is_none() {
                self.doom(core, fork, core.too_late(fork));
            } else {
                self.stop_fork(core, fork, &Failure::stop(core.too_late(fork)));
            }
            self.wake();
        }
    }

    /// Stops any branch around `entry` whose deadline had passed at `time`, when it is about to act on that.
    pub(super) fn heed_deadlines(&self, core: &mut Core, entry: EntryId, time: Timestamp) {
        if core.deadlines.first().is_some_and(|(earliest, _)| *earliest < time) {
            let state = &core.state;
            let is_late = |&id: &EntryId| {
                state[id].kind == Kind::Branch
                    && state[state[id].scope].kind.deadline().is_some_and(|deadline| deadline < time)
            };
            if let Some(branch) = state.ancestry(entry).filter(is_late).last() {
                self.stop_branches(core, vec![branch], &Failure::stop(core.too_late(core.state[branch].scope)));
            }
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
