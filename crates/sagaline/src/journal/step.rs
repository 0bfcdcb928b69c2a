//! What the records say of one step: how far its attempts and its undo have come, and what may stand.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::{Failure, Timestamp};

/// Which undos a step declared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Undos {
    #[serde(default, skip_serializing_if = "Not::not")]
    pub undo: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub undo_unsure: bool,
}

impl Undos {
    pub fn union(self, other: Self) -> Self {
        Self { undo: self.undo || other.undo, undo_unsure: self.undo_unsure || other.undo_unsure }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UndoKind {
    Undo,
    Unsure,
}

impl UndoKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::Unsure => "undo_unsure",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Phase {
    #[default]
    Idle,
    /// An attempt has started and has no result.
    Open,
    BackingOff(Timestamp),
    GaveUp,
    Done,
}

/// The attempts of a step, or of its undo.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub phase: Phase,
    pub started: u32,
    /// Only failures spend retries. An attempt that was cut off is not one.
    pub failed: u32,
    pub last_failure: Option<Box<Failure>>,
    /// An attempt may have had its effect, and none has succeeded since.
    pub in_doubt: bool,
}

impl Progress {
    pub(super) fn start(&mut self) -> Result<(), &'static str> {
        match self.phase {
            Phase::GaveUp | Phase::Done => return Err("an attempt starts after the last one"),
            Phase::Open => self.in_doubt = true,
            Phase::Idle | Phase::BackingOff(_) => {}
        }
        self.phase = Phase::Open;
        self.started += 1;
        Ok(())
    }

    pub(super) fn succeed(&mut self) -> Result<(), &'static str> {
        self.finish(Phase::Done)?;
        self.in_doubt = false;
        Ok(())
    }

    pub(super) fn fail(&mut self, failure: Failure, retry_at: Option<Timestamp>) -> Result<(), &'static str> {
        self.finish(retry_at.map_or(Phase::GaveUp, Phase::BackingOff))?;
        self.failed += 1;
        self.in_doubt |= failure.unsure;
        self.last_failure = Some(Box::new(failure));
        Ok(())
    }

    pub(super) fn give_up(&mut self, failure: &Failure, adds_doubt: bool) {
        self.in_doubt |= adds_doubt;
        self.phase = Phase::GaveUp;
        self.last_failure = Some(Box::new(failure.clone()));
    }

    pub(super) fn renew(&mut self) {
        if self.phase == Phase::GaveUp {
            (self.phase, self.failed) = (Phase::Idle, 0);
        }
    }

    fn finish(&mut self, phase: Phase) -> Result<(), &'static str> {
        if self.phase != Phase::Open {
            return Err("an attempt ends that never started");
        }
        self.phase = phase;
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Step {
    /// A child run is in doubt when it has failed, which means that something of it may stand.
    pub is_child: bool,
    pub undos: Undos,
    pub effect: Progress,
    pub undo: Progress,
}

impl Step {
    /// The undo that unwinding this step takes, if it has one and that has not run its course.
    pub fn owed(&self) -> Option<UndoKind> {
        match (self.undo.phase, self.effect.phase) {
            (Phase::Done | Phase::GaveUp, _) => None,
            (_, Phase::Done) => self.undos.undo.then_some(UndoKind::Undo),
            _ => self.undos.undo_unsure.then_some(UndoKind::Unsure),
        }
    }

    /// Whether it was meant to be undone and something of it may be left.
    pub fn stands(&self) -> bool {
        match self.undo.phase {
            Phase::Done => false,
            Phase::GaveUp => true,
            _ => self.owed().is_some() || (self.effect.in_doubt && (self.undos.undo || self.is_child)),
        }
    }

    /// Whether it had or may have had its effect, and was never meant to be undone.
    pub fn lacks_undo(&self) -> bool {
        let happened = self.effect.phase == Phase::Done || self.effect.in_doubt;
        happened && self.undo.phase == Phase::Idle && !self.stands()
    }
}
