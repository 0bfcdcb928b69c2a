//! What one open engine does in the background: it claims runs, executes them, keeps its lease and takes over
//! from workers that are gone.

mod chores;
mod claims;
mod due;
mod execute;
#[cfg(feature = "cron")]
mod schedule;
mod trials;
mod upkeep;
mod watchers;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, abortable, join};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, RwLock, Semaphore, SetOnce};

use crate::hub::{Pumps, Senders};
use crate::journal::RunId;
use crate::run::{Env, Run, Stage};
use crate::store::Flow;
pub(crate) use chores::{Chores, ago};
pub(crate) use due::Due;
#[cfg(feature = "cron")]
pub use schedule::{CatchUp, Schedule};
use trials::Trials;
use watchers::Watchers;
pub(crate) use watchers::Word;

/// How long a shutdown waits for a store that does not answer, once the grace period is over.
const LAST_WRITES: Duration = Duration::from_secs(5);

const LAST_COUNTS: Duration = Duration::from_millis(500);

pub(crate) struct Worker {
    pub env: Arc<Env>,
    pub due: Due,
    /// Whether the last survey saw runs that were due already.
    has_backlog: AtomicBool,
    pub watchers: Watchers,
    pub senders: Senders,
    /// Each task that a shutdown gives time to end holds this for reading.
    at_work: Arc<RwLock<()>>,
    graceful: Mutex<Vec<AbortHandle>>,
    /// Those whose runs it executes.
    sagas: Arc<[String]>,
    flows: Arc<[Flow]>,
    /// How many other workers serve any of them.
    peers: AtomicUsize,
    pub inbox_filled: Notify,
    live: Mutex<HashMap<RunId, Arc<Run>>>,
    /// One is held for each run in memory.
    slots: Arc<Semaphore>,
    slot_count: u32,
    /// Whoever waits for a slot holds a clone.
    slot_wanted: Arc<()>,
    slot_was_given: AtomicBool,
    /// Counts the signals sent through this engine to runs that were not in its memory.
    signals_missed: AtomicU64,
    trials: Trials,
    pub survey_now: Notify,
    stop_requested: SetOnce<()>,
    stopped: SetOnce<()>,
}

impl Worker {
    pub fn start(env: Env, chores: Chores, grace: Duration) -> Arc<Self> {
        let serves: Arc<[String]> = env.committer.profile.lock().sagas.clone().into();
        let slot_count = env.limits.live_runs.clamp(1, 1 << 28);
        let worker = Arc::new_cyclic(|worker| Self {
            flows: serves.iter().map(|saga| env.sagas.flow(saga)).collect(),
            sagas: serves,
            peers: AtomicUsize::new(0),
            inbox_filled: Notify::new(),
            env: Arc::new(Env { worker: worker.clone(), ..env }),
            due: Due::default(),
            has_backlog: AtomicBool::new(false),
            watchers: Watchers::default(),
            senders: Senders::new(chores.handlers.clone(), chores.secrets.clone()),
            at_work: Arc::default(),
            graceful: Mutex::default(),
            live: Mutex::default(),
            slots: Arc::new(Semaphore::new(slot_count)),
            slot_count: slot_count as u32,
            slot_wanted: Arc::default(),
            slot_was_given: AtomicBool::new(false),
            signals_missed: AtomicU64::new(0),
            trials: Trials::default(),
            survey_now: Notify::new(),
            stop_requested: SetOnce::new(),
            stopped: SetOnce::new(),
        });
        worker.env.host.spawn(worker.clone().live_and_stop(chores, grace).boxed());
        worker
    }

    pub fn sagas(&self) -> Arc<[String]> {
        self.sagas.clone()
    }

    pub fn serves(&self, saga: &str) -> bool {
        self.sagas.binary_search_by(|served| served.as_str().cmp(saga)).is_ok()
    }

    /// Waits for room in memory. It gives none once a shutdown has begun.
    pub async fn slot(&self) -> Option<OwnedSemaphorePermit> {
        let is_open = || self.env.stage() == Stage::Open;
        let slot = match self.slots.clone().try_acquire_owned() {
            Ok(slot) => slot,
            Err(_) if is_open() => {
                let _wanting = self.slot_wanted.clone();
                self.slots.clone().acquire_owned().await.ok()?
            }
            Err(_) => return None,
        };
        self.slot_was_given.store(true, SeqCst);
        is_open().then_some(slot)
    }

    pub fn is_short_of_slots(&self) -> bool {
        Arc::strong_count(&self.slot_wanted) > 1
    }

    /// If nobody has had a slot since the last call, the runs that only wait for a signal give theirs up.
    fn relieve_slots(&self) {
        if !self.slot_was_given.swap(false, SeqCst) && self.is_short_of_slots() {
            self.wake_live_runs();
        }
    }

    /// Lets a run that is in memory here hear of a signal now, and not at the next survey.
    pub async fn signalled(&self, id: RunId) {
        let live = {
            let live = self.live.lock();
            self.signals_missed.fetch_add((!live.contains_key(&id)).into(), SeqCst);
            live.get(&id).cloned()
        };
        if let Some(run) = &live {
            run.read_signals().await;
        }
        // One that is about to park may have been too far along to take it.
        if live.is_none_or(|run| run.is_leaving()) {
            self.due.by(self.env.now());
        }
    }

    pub fn request_stop(&self) {
        self.env.advance_to(Stage::Draining);
        let _ = self.stop_requested.set(());
    }

    pub async fn until_stop_requested(&self) {
        self.stop_requested.wait().await;
    }

    /// For a task that ends by itself once a shutdown has begun, or else is dropped after the grace period.
    pub fn spawn_with_grace(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Ok(at_work) = self.at_work.clone().try_read_owned() {
            self.graceful.lock().push(self.spawn(task.map(|()| drop(at_work))));
        }
    }

    pub async fn until_stopped(&self) {
        self.stopped.wait().await;
    }

    async fn live_and_stop(self: Arc<Self>, chores: Chores, grace: Duration) {
        let (host, env) = (&self.env.host, self.env.clone());
        let (committer_done, committer_ended) = tokio::sync::oneshot::channel();
        let committer = self.spawn(async move {
            env.committer.serve().await;
            let _ = committer_done.send(());
        });
        let mut loops =
            vec![self.spawn(self.clone().keep_lease()), self.spawn(self.clone().watch_other_workers_runs())];
        if self.env.committer.profile.lock().executes {
            loops.extend([self.spawn(self.clone().claim_due_runs()), self.spawn(self.clone().survey_regularly())]);
            loops.extend([
                self.spawn(self.clone().keep_up_with_routes()),
                self.spawn(Pumps::start_as_needed(self.clone())),
            ]);
        } else {
            loops.push(self.spawn(self.clone().follow_routes_regularly()));
        }
        loops.extend([self.spawn(self.clone().hear_of_changes()), self.spawn(self.clone().keep_time())]);
        loops.push(self.spawn(self.clone().report_counts_regularly()));
        let chores: Vec<_> = chores.tasks(&self).into_iter().map(|chore| self.spawn(chore)).collect();
        self.stop_requested.wait().await;

        chores.iter().for_each(AbortHandle::abort);
        self.wake_live_runs();
        if host.within(grace, join(self.slots.acquire_many(self.slot_count), self.at_work.write())).await.is_none() {
            self.env.advance_to(Stage::Stopped);
            self.wake_live_runs();
            host.within(LAST_WRITES, self.slots.acquire_many(self.slot_count)).await;
        }
        self.env.advance_to(Stage::Stopped);
        loops.iter().chain(&*self.graceful.lock()).for_each(AbortHandle::abort);
        host.within(LAST_COUNTS, self.report_counts()).await;
        self.env.committer.close();
        host.within(LAST_WRITES, committer_ended).await;
        committer.abort();
        self.watchers.close();
        let _ = self.stopped.set(());
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let (task, handle) = abortable(task);
        self.env.host.spawn(task.map(drop).boxed());
        handle
    }

    fn wake_live_runs(&self) {
        let mut live: Vec<_> = self.live.lock().values().cloned().collect();
        // A simulation must repeat exactly.
        live.sort_unstable_by_key(|run| run.id);
        live.iter().for_each(|run| run.wake());
    }
}
