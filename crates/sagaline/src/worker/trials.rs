//! Finds the run that keeps crashing its worker, by resuming the suspects one at a time.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, oneshot};

use super::Worker;
use crate::run::Stage;
use crate::store::{Claim, WorkerId, Write};

/// A run is a suspect after this many crashes with no progress in between.
const SUSPECT_AFTER: u32 = 2;
/// New runs go on beside a suspect, and anyone may kill a process, so one crash is not enough to blame it.
const POISON_AFTER: u32 = 2;
/// How long a suspect waits for its turn before it goes on without one. The crashes may have had another cause, so
/// this starts short. It doubles with each further crash, until the culprit gets a turn of its own.
const FIRST_PATIENCE: Duration = Duration::from_secs(4);

pub(super) const POISON_REASON: &str = "its worker crashed again and again while this run alone was being resumed; \
                                        fix what ends the process, then resume the run";

#[derive(Default)]
pub(super) struct Trials {
    turn: Mutex<()>,
    /// Suspects that went on without a turn. While there are any, no other is alone.
    out_of_turn: AtomicUsize,
}

pub(super) enum Trial<'a> {
    NotNeeded,
    InTurn(#[expect(dead_code, reason = "it is held for its drop")] MutexGuard<'a, ()>),
    OutOfTurn,
}

impl Claim {
    pub(super) fn is_poison(&self) -> bool {
        self.crashes_alone >= POISON_AFTER
    }
}

impl Worker {
    /// Makes a suspect wait for its turn, and names it to the store.
    pub(super) async fn begin_trial(&self, claim: &Claim, owner: WorkerId) -> Trial<'_> {
        let Some(more_crashes) = claim.crashes.checked_sub(SUSPECT_AFTER) else { return Trial::NotNeeded };
        let turn =
            self.env.host.within(FIRST_PATIENCE * 2_u32.pow(more_crashes.min(12)), self.trials.turn.lock()).await;
        self.trials.out_of_turn.fetch_add(turn.is_none().into(), SeqCst);
        if self.env.stage() == Stage::Open {
            let alone = (self.trials.out_of_turn.load(SeqCst) == 0).then_some(claim.run);
            let _ = self.env.committer.write_as(owner, Write::Suspect(alone)).await;
        }
        turn.map_or(Trial::OutOfTurn, Trial::InTurn)
    }

    /// Forgets a run's crashes once it has made progress.
    pub(super) async fn see_trial_out(
        &self,
        claim: &Claim,
        owner: WorkerId,
        trial: Trial<'_>,
        progressed: oneshot::Receiver<()>,
    ) {
        let acquittal = progressed.await.map(|()| self.env.committer.write_as(owner, Write::Acquit(claim.run)));
        self.trials.out_of_turn.fetch_sub(matches!(trial, Trial::OutOfTurn).into(), SeqCst);
        drop(trial);
        if let Ok(acquittal) = acquittal {
            let _ = acquittal.await;
        }
    }
}
