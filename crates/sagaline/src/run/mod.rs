//! One run in memory: its scopes, their replay and their unwinding. Nothing here knows SQL.
//!
//! A verb that must not go on, because the run is stuck or is being let go, stays pending for ever and is dropped
//! with the body. That is why body code cannot catch engine trouble.

mod arrivals;
mod attempts;
mod child;
mod close;
mod core;
mod driver;
mod env;
mod fork;
mod gate;
mod join;
mod key;
mod lock;
mod mail;
mod note;
mod parking;
mod scope;
mod signal;
mod step;
mod unwind;
mod verb;
mod verdict;
mod version;
mod wait;
mod waker;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use self::core::Core;
use crate::journal::{EntryId, Failure, Json, ROOT, Record, RunId, State};
use crate::store::{NewRun, StoreError, StoreResult, WorkerId};
pub(crate) use attempts::{Job, Output, Probe, Role, Tried, Work};
pub(crate) use close::LIFECYCLE_PREFIX;
pub(crate) use driver::{Driver, Exit};
pub(crate) use env::{Env, Reads, Stage};
pub(crate) use fork::{BranchBody, BranchOutput, Branches};
pub(crate) use note::published_name;
pub(crate) use scope::Scope;
pub(crate) use signal::Signal;
pub(crate) use unwind::{UndoCode, UndoFn};
use waker::RunWaker;

pub(crate) struct Run {
    pub env: Arc<Env>,
    pub id: RunId,
    pub about: Arc<NewRun>,
    /// The registration under which this worker owns it.
    pub owner: WorkerId,
    /// Users' code never runs under this lock.
    core: Mutex<Core>,
    waker: Arc<RunWaker>,
    /// Held while signals are read, so that a burst of them is not read many times over.
    reading_signals: tokio::sync::Mutex<()>,
}

impl Run {
    /// A run that is not stored yet. Its first write opens it.
    pub fn open(env: Arc<Env>, id: RunId, about: Arc<NewRun>, input: Json) -> Arc<Self> {
        let owner = env.committer.worker();
        let run = Self::resume(env, id, about, owner, State::default());
        run.core.lock().record(Record::Opened { input, awaited_by: None });
        run
    }

    pub fn resume(env: Arc<Env>, id: RunId, about: Arc<NewRun>, owner: WorkerId, state: State) -> Arc<Self> {
        let core = Mutex::new(Core::new(state));
        Arc::new(Self {
            env,
            id,
            about,
            owner,
            core,
            waker: Arc::default(),
            reading_signals: tokio::sync::Mutex::new(()),
        })
    }

    /// Has the driver look at the engine's stage and lease again.
    pub fn wake(&self) {
        self.waker.rouse();
    }

    pub fn is_leaving(&self) -> bool {
        self.core.lock().leaving
    }

    pub fn is_doomed(&self, entry: EntryId) -> bool {
        self.core.lock().state.doom(entry).is_some()
    }

    pub async fn until_doomed(&self, entry: EntryId) {
        let doomed = self.core.lock().live[entry as usize].doomed.get_or_insert_default().clone();
        let told = doomed.notified();
        if !self.is_doomed(entry) {
            told.await;
        }
    }

    /// Decides that a scope unwinds, unless that is decided already, and wakes all that waits in it.
    fn doom(&self, core: &mut Core, scope: EntryId, cause: Failure) {
        if core.state[scope].unwinding.is_none() {
            core.record(Record::Unwinding { scope, cause: cause.clone() });
            for entry in core.state.subtree(scope) {
                core.wake(entry);
                core.live[entry as usize].doomed.take().inspect(|doomed| doomed.notify_waiters());
            }
            self.branch_lost(core, scope, &cause);
        }
    }

    /// Whether so many more entries or attempts may be recorded. If not, the run is unwinding from now on.
    fn has_room(&self, core: &mut Core, records: u32) -> bool {
        let limit = self.env.limits.run_records;
        let has_room = core.state.len.saturating_add(records) <= limit;
        if !has_room {
            let cause =
                Failure::permanent(format_args!("the run reached its limit of {limit} records (`run_records`)"));
            self.doom(core, ROOT, cause);
        }
        has_room
    }

    /// Trouble with the store is never the body's to see. If it is a refusal, the run is stuck.
    pub async fn or_stick<T>(&self, result: StoreResult<T>) -> T {
        match result {
            Ok(value) => return value,
            Err(StoreError::Refused(why)) => {
                let core = &mut *self.core.lock();
                core.stick(format!("the store refused its work: {why}; mend the store, then resume the run"));
                // What asked is in flight, and will never end.
                core.gone = true;
            }
            // The worker is stopping or has been replaced, and lets go of the run.
            Err(StoreError::Unavailable(_) | StoreError::Blocked | StoreError::Outdated | StoreError::Fenced) => {}
        }
        self.wake();
        std::future::pending().await
    }

    /// Waits until `check` is ready. It must leave the waker where the next change will find it.
    fn until<T>(&self, mut check: impl FnMut(&mut Core, &Waker) -> Poll<T>) -> impl Future<Output = T> {
        poll_fn(move |cx| {
            let mut core = self.core.lock();
            if core.gone { Poll::Pending } else { check(&mut core, cx.waker()) }
        })
    }
}
