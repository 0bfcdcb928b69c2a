use std::fmt;

/// One thing that goes wrong. `Debug` shows the code that makes it.
///
/// A step is named by its name, by its path (`fork / branch / step#2`), or by `saga: path`. Commits are those in
/// which the worker writes to a run, counted from 1 through any crashes.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault(pub(super) Kind);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Fail { step: String, is_undo: bool },
    Repeat { step: String, is_undo: bool },
    Crash(Moment),
    Cancel(Moment),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub commit: u32,
    pub is_after: bool,
}

impl Fault {
    /// Every attempt of the step fails, and has no effect.
    pub fn fail_step(step: &str) -> Self {
        Self(Kind::Fail { step: step.into(), is_undo: false })
    }

    /// Every attempt of the step's undo fails, and has no effect.
    pub fn fail_undo(step: &str) -> Self {
        Self(Kind::Fail { step: step.into(), is_undo: true })
    }

    /// The step's code runs twice with one key.
    pub fn repeat_step(step: &str) -> Self {
        Self(Kind::Repeat { step: step.into(), is_undo: false })
    }

    /// The code of the step's undo runs twice with one key.
    pub fn repeat_undo(step: &str) -> Self {
        Self(Kind::Repeat { step: step.into(), is_undo: true })
    }

    /// The worker dies before this commit is stored, and another takes over.
    pub fn crash_before(commit: u32) -> Self {
        Self(Kind::Crash(Moment { commit, is_after: false }))
    }

    /// The worker dies when this commit is stored, before it learns so.
    pub fn crash_after(commit: u32) -> Self {
        Self(Kind::Crash(Moment { commit, is_after: true }))
    }

    /// The test's first run is cancelled just before this commit.
    pub fn cancel_before(commit: u32) -> Self {
        Self(Kind::Cancel(Moment { commit, is_after: false }))
    }

    /// The test's first run is cancelled just after this commit.
    pub fn cancel_after(commit: u32) -> Self {
        Self(Kind::Cancel(Moment { commit, is_after: true }))
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.0 {
            Kind::Fail { .. } => "fail",
            Kind::Repeat { .. } => "repeat",
            Kind::Crash(_) => "crash",
            Kind::Cancel(_) => "cancel",
        };
        match &self.0 {
            Kind::Fail { step, is_undo } | Kind::Repeat { step, is_undo } => {
                write!(f, "Fault::{verb}_{}({step:?})", if *is_undo { "undo" } else { "step" })
            }
            Kind::Crash(at) | Kind::Cancel(at) => {
                write!(f, "Fault::{verb}_{}({})", if at.is_after { "after" } else { "before" }, at.commit)
            }
        }
    }
}
