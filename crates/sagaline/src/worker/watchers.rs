//! Callers that wait for a run to come to rest: to end, to be stuck, or to finish its repair.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::Worker;
use super::upkeep::SURVEY_EVERY;
use crate::host::before;
use crate::journal::{Ending, RunId, Status};
use crate::store::{RunInfo, StoreError};

const RUNS_PER_READ: usize = 1_000;
const RUNS_WITHOUT_PAUSE: usize = 20;
/// Many watchers are served less often, so that they take a bounded share of a core.
const PAUSE_PER_RUN: Duration = Duration::from_micros(50);

#[derive(Clone)]
pub(crate) enum Word {
    /// In this worker, just now.
    Ended(Arc<Ending>),
    /// The store may have news.
    Look,
    /// Nothing will ever happen to it. Only a test can know that.
    Never,
}

type Waiting = BTreeMap<RunId, Vec<oneshot::Sender<Word>>>;

pub(crate) struct Watchers {
    /// `None` once the engine has shut down.
    waiting: Mutex<Option<Waiting>>,
    added: Notify,
    pub(super) look_now: Notify,
}

impl Default for Watchers {
    fn default() -> Self {
        Self { waiting: Mutex::new(Some(BTreeMap::new())), added: Notify::new(), look_now: Notify::new() }
    }
}

impl Watchers {
    /// The channel closes if the engine shuts down first.
    pub fn watch(&self, id: RunId) -> oneshot::Receiver<Word> {
        let (tell, told) = oneshot::channel();
        if let Some(waiting) = &mut *self.waiting.lock() {
            waiting.entry(id).or_default().push(tell);
        }
        self.added.notify_one();
        told
    }

    pub fn tell(&self, id: RunId, word: Word) {
        let watchers = self.waiting.lock().as_mut().and_then(|waiting| waiting.remove(&id));
        for watcher in watchers.into_iter().flatten() {
            let _ = watcher.send(word.clone());
        }
    }

    pub(super) fn close(&self) {
        self.waiting.lock().take();
    }

    pub fn still_watched(&self) -> Vec<RunId> {
        let Some(waiting) = &mut *self.waiting.lock() else { return Vec::new() };
        waiting.retain(|_, watchers| {
            watchers.retain(|watcher| !watcher.is_closed());
            !watchers.is_empty()
        });
        waiting.keys().copied().collect()
    }
}

impl Worker {
    pub(super) async fn watch_other_workers_runs(self: Arc<Self>) {
        loop {
            let mut ids = self.watchers.still_watched();
            if ids.is_empty() {
                self.watchers.added.notified().await;
            }
            ids.retain(|id| !self.live.lock().contains_key(id));
            for ids in ids.chunks(RUNS_PER_READ) {
                let to_tell = match self.env.store.runs(ids.to_vec()).await {
                    Ok(runs) => runs.iter().filter(|run| run.is_at_rest()).map(|run| run.id).collect(),
                    // One of them is damaged. Each watcher reads its own run, so only that one's hears of it.
                    Err(StoreError::Refused(_)) => ids.to_vec(),
                    // The survey reports a store that fails, and the next round tries again.
                    Err(_) => Vec::new(),
                };
                to_tell.into_iter().for_each(|id| self.watchers.tell(id, Word::Look));
            }
            if ids.len() > RUNS_WITHOUT_PAUSE {
                self.env.host.pause(PAUSE_PER_RUN * ids.len() as u32).await;
            }
            before(self.env.host.pause(SURVEY_EVERY), self.watchers.look_now.notified()).await;
        }
    }
}

impl RunInfo {
    pub(crate) fn is_at_rest(&self) -> bool {
        self.status == Status::Stuck || self.is_over()
    }
}
