use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::fault::Kind;
use super::supervisor::Supervisor;
use super::{Fault, StandIn};
use crate::engine::{Builder, Engine};
use crate::journal::Timestamp;
use crate::run::Tried;
use crate::saga::Error;

/// The start of 2030.
const START: Duration = Duration::from_secs(1_893_456_000);
const PATIENCE: Duration = Duration::from_secs(1);

/// A worker on a store in memory and a virtual clock. It dereferences to an [`Engine`] that only calls, so handles
/// outlive the worker's crashes.
///
/// The clock stands still, except in [`advance`](Self::advance) and while a caller waits for a run. Then it jumps to
/// whatever is due next, but never while a step is at work. A caller that would wait for ever gets an error.
///
/// Dropping it panics if a step or a commit that was named never came up.
pub struct Test<A> {
    app: Arc<A>,
    pub(super) supervisor: Arc<Supervisor>,
    task: AbortHandle,
}

impl<A: Send + Sync + 'static> Test<A> {
    /// The app outlives crashes, so it can hold fakes of the outside world. It panics if the builder's settings will
    /// not do, or on a runtime with several threads.
    pub async fn open(builder: Builder<A>) -> Self {
        Self::open_at(builder, SystemTime::UNIX_EPOCH + START).await
    }

    /// Like [`open`](Self::open), with the clock at `now` and not at the start of 2030.
    pub async fn open_at(builder: Builder<A>, now: SystemTime) -> Self {
        let flavor = Handle::current().runtime_flavor();
        assert!(flavor == RuntimeFlavor::CurrentThread, "a `Test` needs the runtime of a plain `#[tokio::test]`");
        let app = builder.app.clone();
        let supervisor = Supervisor::start(builder, now).await.unwrap_or_else(|error| panic!("{error}"));
        supervisor.plan.lock().patience = PATIENCE;
        Self { app, task: tokio::spawn(supervisor.clone().supervise()).abort_handle(), supervisor }
    }

    /// What the engine was built with.
    pub fn app(&self) -> &A {
        &self.app
    }

    /// The virtual time.
    pub fn now(&self) -> SystemTime {
        self.supervisor.clock.now()
    }

    /// Lives through this much time, and returns when all that is due has been done. With zero, it only lets the
    /// runs get as far as they can.
    pub async fn advance(&self, time: Duration) {
        let (done, reached) = oneshot::channel();
        self.supervisor.plan.lock().advance = Some((Timestamp::deadline(self.now(), time).into(), done));
        self.supervisor.clock.stirred.notify_one();
        let _ = reached.await;
    }

    /// Stands in for a step, named as a [`Fault`] names it.
    pub fn step(&self, step: &str) -> StandIn<'_> {
        self.supervisor.stand_ins.of(Some(step), false)
    }

    /// Stands in for a step's `undo` or `undo_unsure`.
    pub fn undo(&self, step: &str) -> StandIn<'_> {
        self.supervisor.stand_ins.of(Some(step), true)
    }

    /// Has something go wrong when its time comes.
    pub fn inject(&self, fault: Fault) {
        let stand_in = |step: &str, is_undo| self.supervisor.stand_ins.of(Some(step), is_undo);
        match fault.0 {
            Kind::Fail { step, is_undo } => stand_in(&step, is_undo).fails(Error::retryable("the test failed it")),
            Kind::Repeat { step, is_undo } => stand_in(&step, is_undo).runs_twice(),
            at_a_commit => self.supervisor.plan.lock().at_commits.push(at_a_commit),
        }
    }

    /// Kills the worker now. Another takes over.
    pub fn crash(&self) {
        self.supervisor.crash_worker();
    }

    /// Lets the runs get as far as they can, and replaces the worker with one that has other code.
    pub async fn deploy<B: Send + Sync + 'static>(&self, builder: Builder<B>) {
        self.advance(Duration::ZERO).await;
        self.supervisor.deploy(builder);
        self.crash();
    }
}

impl<A> Test<A> {
    /// Every attempt so far, in order, by its path: `reserve`, `verify / risk / screen`, `undo reserve`.
    pub fn attempts(&self) -> Vec<String> {
        let shown = |(tried, _): &(Tried, _)| format!("{}{}", if tried.is_undo { "undo " } else { "" }, tried.path);
        self.supervisor.stand_ins.tried.lock().iter().map(shown).collect()
    }

    /// Takes back all faults and stand-ins.
    pub fn heal(&self) {
        self.supervisor.stand_ins.clear();
        self.supervisor.plan.lock().at_commits.clear();
    }

    pub(super) fn unused(&self) -> Vec<String> {
        let plan = self.supervisor.plan.lock();
        let commits = plan.commits.len() as u32;
        let missed =
            |kind: &&Kind| matches!(kind, Kind::Crash(at) | Kind::Cancel(at) if !(1..=commits).contains(&at.commit));
        let missed = plan.at_commits.iter().filter(missed).map(|kind| format!("{:?}", Fault(kind.clone())));
        missed.chain(self.supervisor.stand_ins.unused()).collect()
    }
}

impl<A> Deref for Test<A> {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.supervisor.client
    }
}

impl<A> Drop for Test<A> {
    fn drop(&mut self) {
        self.task.abort();
        self.supervisor.stop();
        let (unused, commits) = (self.unused(), self.supervisor.plan.lock().commits.len());
        assert!(
            unused.is_empty() || std::thread::panicking(),
            "{unused:?} never came up; there were {commits} commits, and attempts of {:?}",
            self.attempts()
        );
    }
}
