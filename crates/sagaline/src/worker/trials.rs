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
/// How long a suspect may hold up the next. It doubles with each crash, so a slow poison is caught too.
const FIRST_TRIAL: Duration = Duration::from_secs(1);

pub(super) const POISON_REASON: &str = "its worker crashed again and again while this run alone was being resumed; fix what ends the process, then resume the run";

#[derive(Default)]
pub(super) struct Trials {
    turn: Mutex<()>,
    /// Suspects that are still at it when their time is up. While there are any, no other is alone.
    overstaying: AtomicUsize,
}

impl Claim {
    pub(super) fn is_poison(&self) -> bool {
        self.crashes_alone >= POISON_AFTER
    }
}

impl Worker {
    /// Makes a suspect wait for its turn, and names it to the store.
    pub(super) async fn begin_trial(&self, claim: &Claim, owner: WorkerId) -> Option<MutexGuard<'_, ()>> {
        if claim.crashes < SUSPECT_AFTER {
            return None;
        }
        let turn = self.trials.turn.lock().await;
        if self.env.stage() == Stage::Open {
            let alone = (self.trials.overstaying.load(SeqCst) == 0).then_some(claim.run);
            let _ = self.env.committer.write_as(owner, Write::Suspect(alone)).await;
        }
        Some(turn)
    }

    /// Forgets a run's crashes once it has made progress.
    pub(super) async fn see_trial_out(
        &self,
        claim: &Claim,
        owner: WorkerId,
        turn: Option<MutexGuard<'_, ()>>,
        mut progressed: oneshot::Receiver<()>,
    ) {
        let time = FIRST_TRIAL * 2_u32.pow(claim.crashes.saturating_sub(SUSPECT_AFTER).min(12));
        let verdict = match turn {
            None => progressed.await,
            Some(turn) => match self.env.host.within(time, &mut progressed).await {
                Some(verdict) => verdict,
                None => {
                    self.trials.overstaying.fetch_add(1, SeqCst);
                    drop(turn);
                    let verdict = progressed.await;
                    self.trials.overstaying.fetch_sub(1, SeqCst);
                    verdict
                }
            },
        };
        if verdict.is_ok() {
            let _ = self.env.committer.write_as(owner, Write::Acquit(claim.run)).await;
        }
    }
}
