//! A trail as text.

use std::fmt;

use super::{ForkSummary, Happened, Trail, TrailEntry};
use crate::journal::{Outcome, Plain, Timestamp};

/// How many of a fork's branches its line names.
const BRANCHES_NAMED: usize = 12;

impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = &self.run;
        write!(f, "{} {}: {}", Plain(&run.saga), run.id, run.status)?;
        run.resolution.iter().try_for_each(|resolution| write!(f, ", {}", resolution.as_str()))?;
        run.key.iter().try_for_each(|key| write!(f, " (key {})", Plain(key)))?;
        for entry in &self.entries {
            let since_start = Timestamp::from(entry.at).since(self.entries[0].at.into());
            write!(f, "\n{:>9.3}s  {entry}", since_start.as_secs_f64())?;
        }
        self.standing.iter().try_for_each(|step| write!(f, "\n  may still stand: {step}"))?;
        let without_undo = self.ending.iter().flat_map(|ending| &ending.without_undo);
        without_undo.into_iter().try_for_each(|step| write!(f, "\n  has no undo: {step}"))?;
        let unread = self.ending.iter().flat_map(|ending| &ending.unread);
        unread
            .into_iter()
            .try_for_each(|left| write!(f, "\n  unread in `{}`: {}", Plain(&left.channel), left.count))?;
        run.reason.iter().try_for_each(|reason| write!(f, "\n  reason: {}", Plain(reason)))?;
        self.pending_cancel.iter().try_for_each(|why| write!(f, "\n  a cancel waits: {}", Plain(why)))?;
        self.damage.iter().try_for_each(|damage| write!(f, "\n  the journal is damaged: {}", Plain(damage)))
    }
}

impl fmt::Display for TrailEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        if !self.path.is_empty() {
            write!(f, " `{}`", Plain(&self.path.join(" / ")))?;
        }
        f.write_str(match self.happened {
            Happened::Started => " started",
            Happened::Succeeded if self.kind == "receive" && self.value.is_null() => " timed out",
            Happened::Succeeded => " succeeded",
            Happened::Recorded => " recorded",
            Happened::AttemptFailed => " attempt failed",
            Happened::Failed => " failed",
            Happened::Dropped => " dropped",
            Happened::UndoAdded => " was given an undo",
            Happened::UndoStarted => " undo started",
            Happened::UndoFailed => " undo failed",
            Happened::Undone => " undone",
            Happened::ChildOpened => " opened",
            Happened::Arrived => " arrived",
            Happened::Unwinding => " unwinding",
            Happened::Closed => " closed",
            Happened::RepairStarted => " repair started",
            Happened::RepairEnded => " repair ended",
        })?;
        self.attempt.filter(|&number| number > 1).iter().try_for_each(|number| write!(f, " (attempt {number})"))?;
        self.child.iter().try_for_each(|child| write!(f, " as run {child}"))?;
        self.fork.iter().try_for_each(|fork| write!(f, " ({fork})"))?;
        match &self.failure {
            Some(failure) if self.kind == "step" => write!(f, ": {}", Plain(failure.message()))?,
            Some(failure) => write!(f, ": {failure}")?,
            None => {}
        }
        self.until.iter().try_for_each(|&until| write!(f, "; waits until {}", Timestamp::from(until)))
    }
}

impl fmt::Display for ForkSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.join, if self.abort_on_failure { ", abort on failure" } else { "" })?;
        self.limit.iter().try_for_each(|limit| write!(f, ", {limit} at a time"))?;
        let any_ended = self.branches.iter().any(|(_, outcome)| outcome.is_some());
        for (index, (name, outcome)) in self.branches.iter().take(BRANCHES_NAMED).enumerate() {
            write!(f, "{} `{}`", if index == 0 { ":" } else { "," }, Plain(name))?;
            if any_ended {
                write!(f, " {}", outcome.as_ref().map_or("not ended", Outcome::status))?;
            }
        }
        match self.branches.len().saturating_sub(BRANCHES_NAMED) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
