//! Takes the runs that are due, as far as there is room for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use futures_util::FutureExt;
use tokio::sync::Notify;

use super::Worker;
use crate::host::before;
use crate::journal::Timestamp;
use crate::store::{Reply, Write};

const RUNS_PER_CLAIM: usize = 512;

/// When some run is next due, as far as this worker knows.
pub(crate) struct Due {
    at: AtomicI64,
    sooner: Notify,
}

impl Default for Due {
    fn default() -> Self {
        Self { at: i64::MAX.into(), sooner: Notify::new() }
    }
}

impl Due {
    pub fn by(&self, time: Timestamp) {
        if self.at.fetch_min(time.millis(), SeqCst) > time.millis() {
            self.sooner.notify_one();
        }
    }
}

impl Worker {
    pub(super) async fn claim_due_runs(self: Arc<Self>) {
        loop {
            let due = Timestamp::from(self.due.at.load(SeqCst));
            if due > self.env.now() {
                before(self.env.host.sleep_until(due.into()), self.due.sooner.notified()).await;
                continue;
            }
            let Some(first) = self.slot().await else { return };
            let more = std::iter::from_fn(|| self.slots.clone().try_acquire_owned().ok());
            let mut slots: Vec<_> = std::iter::once(first).chain(more).take(RUNS_PER_CLAIM).collect();
            self.due.at.store(i64::MAX, SeqCst);
            let (owner, limit) = (self.env.committer.worker(), slots.len());
            let Ok(Reply::Claimed(claims)) =
                self.env.committer.write_as(owner, Write::Claim { sagas: self.sagas(), limit }).await
            else {
                continue;
            };
            match claims.len() {
                0 => continue,
                taken if taken == limit => self.due.by(self.env.now()),
                // The store knows when the next is due.
                _ => self.survey_now.notify_one(),
            }
            slots.truncate(claims.len());
            self.env.host.spawn(self.clone().resume_all(claims, owner, slots).boxed());
        }
    }
}
