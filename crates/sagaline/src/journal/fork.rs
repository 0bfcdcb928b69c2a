//! What the records say of a fork and its branches.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{EntryId, Failure, Name, Settled, State, Timestamp};

/// The rule that ends the wait for a fork's branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Join {
    /// Every branch must succeed.
    All,
    /// Every branch must end.
    Settled,
    /// Some branches must succeed.
    Quorum {
        /// How many.
        need: u32,
        /// Whether the others go on afterwards.
        keep_rest: bool,
    },
    /// The body takes outcomes as it likes.
    Open,
}

impl fmt::Display for Join {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Settled => f.write_str("settled"),
            Self::Quorum { need, keep_rest: false } => write!(f, "first {need}"),
            Self::Quorum { need, keep_rest: true } => write!(f, "first {need}, keeping the rest"),
            Self::Open => f.write_str("open"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub join: Join,
    /// How many it started with.
    pub branches: u32,
    pub abort: bool,
    pub limit: Option<u32>,
    pub deadline: Option<Timestamp>,
    /// The keys of the rounds whose branches it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Name>,
}

impl Policy {
    /// Whether its branches may borrow from the body.
    pub fn borrows(&self) -> bool {
        matches!(self.join, Join::All | Join::Settled)
    }
}

/// What one wait on a fork is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gather {
    All,
    Settled,
    Quorum(u32),
    /// The branch that ends after this many others.
    Next(u32),
}

#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// The branches that have an outcome, in the order that they got it.
    pub ended: Vec<EntryId>,
    pub succeeded: u32,
    /// The branches that failed or were stopped one by one, and so can no longer succeed.
    pub lost: u32,
    /// The first that was lost by its own failure.
    pub first_failed: Option<EntryId>,
}

/// How a branch ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome<T> {
    /// With this output.
    Succeeded(T),
    /// By its own error or panic. Its steps are undone.
    Failed(Failure),
    /// It was stopped, for this reason. Its steps are undone.
    Cancelled(Failure),
}

impl<T> Outcome<T> {
    /// The output, if it succeeded.
    pub fn ok(self) -> Option<T> {
        self.into_result().ok()
    }

    /// The output or the cause, for `?`.
    pub fn into_result(self) -> Result<T, Failure> {
        match self {
            Self::Succeeded(output) => Ok(output),
            Self::Failed(failure) | Self::Cancelled(failure) => Err(failure),
        }
    }

    /// `succeeded`, `failed` or `cancelled`.
    pub fn status(&self) -> &'static str {
        match self {
            Self::Succeeded(_) => "succeeded",
            Self::Failed(_) => "failed",
            Self::Cancelled(_) => "cancelled",
        }
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        self.into_result().map(change).into()
    }
}

impl<T> From<Result<T, Failure>> for Outcome<T> {
    fn from(result: Result<T, Failure>) -> Self {
        match result {
            Ok(output) => Self::Succeeded(output),
            Err(failure) if failure.is_cancelled() => Self::Cancelled(failure),
            Err(failure) => Self::Failed(failure),
        }
    }
}

impl State {
    pub fn tally(&self, fork: EntryId) -> &Tally {
        static NONE: Tally = Tally { ended: Vec::new(), succeeded: 0, lost: 0, first_failed: None };
        self.tallies.get(&fork).unwrap_or(&NONE)
    }

    pub fn all_ended(&self, fork: EntryId) -> bool {
        self.tally(fork).ended.len() == self[fork].children.len()
    }

    /// Whether a wait can have succeeded when so many branches had ended.
    pub(super) fn is_met(&self, fork: EntryId, gather: Gather, ended: u32) -> bool {
        let tally = self.tally(fork);
        match gather {
            Gather::All => tally.succeeded as usize == self[fork].children.len(),
            Gather::Settled => self.all_ended(fork),
            Gather::Quorum(need) => self.gathered(fork, gather, ended).len() == need as usize,
            Gather::Next(_) => ended as usize <= tally.ended.len(),
        }
    }

    /// The branches that a wait was for, given how many had ended when it did. A quorum's are in the order that they
    /// won, and the others in that of their declaration.
    pub fn gathered(&self, fork: EntryId, gather: Gather, ended: u32) -> Vec<EntryId> {
        let ended = self.tally(fork).ended.get(..ended as usize).unwrap_or_default();
        let succeeded = |&branch: &EntryId| matches!(self[branch].outcome, Some((_, Settled::Succeeded(_))));
        match gather {
            Gather::All | Gather::Settled => self[fork].children.clone(),
            Gather::Quorum(need) => ended.iter().copied().filter(succeeded).take(need as usize).collect(),
            Gather::Next(taken) => ended.get(taken as usize).copied().into_iter().collect(),
        }
    }

    /// The outcome of a branch, without its output.
    pub fn branch_outcome(&self, branch: EntryId) -> Option<Outcome<()>> {
        self[branch].outcome.as_ref().map(|(_, outcome)| match outcome {
            Settled::Succeeded(_) => Outcome::Succeeded(()),
            Settled::Failed(failure) | Settled::Dropped(failure) => Err((**failure).clone()).into(),
        })
    }

    pub(super) fn count_end(&mut self, branch: EntryId, succeeded: bool) {
        let tally = self.tallies.entry(self[branch].scope).or_default();
        tally.ended.push(branch);
        tally.succeeded += u32::from(succeeded);
    }

    pub(super) fn count_loss(&mut self, branch: EntryId) {
        let has_failed = self[branch].unwinding.as_ref().is_some_and(|(_, cause)| !cause.is_cancelled());
        let tally = self.tallies.entry(self[branch].scope).or_default();
        tally.lost += 1;
        tally.first_failed = tally.first_failed.or(has_failed.then_some(branch));
    }
}
