//! Tries a step or an undo until it succeeds or its policy gives up.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::core::Core;
use super::{Run, Stage};
use crate::journal::{
    Emitted, EntryId, Failure, FailureKind, Json, Phase, Progress, ROOT, Record, Timestamp, UndoKind,
};
use crate::saga::{Attempt, Error, Retry};

/// The user's code, and the policy that it is tried under.
pub(crate) struct Job<'a> {
    pub work: Box<dyn FnMut(Attempt) -> BoxFuture<'a, Result<Output, Error>> + Send + 'a>,
    pub retry: Retry,
    pub timeout: Option<Duration>,
}

/// A value as it is stored, and as decoded from that.
pub(crate) struct Output {
    pub stored: Json,
    pub decoded: Box<dyn Any + Send>,
}

#[derive(Clone)]
pub(crate) enum Role {
    Effect,
    /// With the reason for undoing.
    Undo(UndoKind, Arc<Failure>),
}

impl Role {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Effect => "step",
            Self::Undo(kind, _) => kind.word(),
        }
    }

    fn is_effect(&self) -> bool {
        matches!(self, Self::Effect)
    }

    fn progress<'a>(&self, core: &'a Core, entry: EntryId) -> &'a Progress {
        let step = &core.state[entry].step;
        if self.is_effect() { &step.effect } else { &step.undo }
    }
}

/// While one exists, the run is neither parked nor let go in a graceful shutdown.
struct InFlight<'a>(&'a Run);

impl<'a> InFlight<'a> {
    fn new(run: &'a Run) -> Self {
        run.core.lock().attempts += 1;
        Self(run)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.core.lock().attempts -= 1;
        self.0.waker.rouse_unless_polling();
    }
}

impl Run {
    /// Goes on from wherever the journal left off. `just_started` says that an attempt's start was recorded just now.
    pub(super) async fn attempts(
        self: &Arc<Self>,
        entry: EntryId,
        role: Role,
        mut job: Job<'_>,
        mut just_started: bool,
    ) -> Result<Output, Failure> {
        loop {
            if !std::mem::take(&mut just_started) {
                self.start_next(entry, &role).await?;
            }
            let _in_flight = InFlight::new(self);
            self.barrier(entry).await;
            let (number, name) = {
                let core = self.core.lock();
                (role.progress(&core, entry).started, core.state[entry].name.clone())
            };
            let span = tracing::info_span!("attempt", step = ?name, role = role.word(), number);
            let attempt = Attempt::in_run(self.clone(), entry, role.clone(), number);
            let result = self.try_once(&mut job, attempt.clone()).instrument(span).await;
            let events = attempt.finish();
            match result {
                Ok(output) => return Ok(self.succeed(entry, &role, output, events)),
                Err(error) => self.fail(entry, &role, error, &job.retry),
            }
        }
    }

    /// Waits out any back-off and records the start of an attempt, unless there is to be none.
    async fn start_next(&self, entry: EntryId, role: &Role) -> Result<(), Failure> {
        let (phase, last_failure) = {
            let core = self.core.lock();
            let progress = role.progress(&core, entry);
            (progress.phase, progress.last_failure.as_deref().cloned())
        };
        let give_up = || last_failure.unwrap_or_else(|| Failure::permanent("it has no attempt left"));
        match phase {
            // An attempt that was cut off is repeated even in a scope that unwinds, to learn how it went.
            Phase::Idle | Phase::Open => {}
            Phase::BackingOff(until) if self.wait(entry, until, role.is_effect()).await.is_ok() => {}
            Phase::BackingOff(_) | Phase::GaveUp | Phase::Done => return Err(give_up()),
        }
        let started = self.until(|core, _| {
            if core.stuck.is_some() || self.env.stage() != Stage::Open {
                return Poll::Pending;
            } else if role.is_effect() && phase != Phase::Open && !self.has_room(core) {
                return Poll::Ready(false);
            }
            core.record(if role.is_effect() {
                Record::AttemptStarted { entry }
            } else {
                Record::UndoStarted { entry }
            });
            Poll::Ready(true)
        });
        if started.await { Ok(()) } else { Err(give_up()) }
    }

    /// Waits until all records so far are durable, under a lease that still holds.
    async fn barrier(&self, entry: EntryId) {
        let recorded = self.core.lock().state.len;
        self.waker.rouse_unless_polling();
        let durable = self.until(|core, waker| match core.durable >= recorded {
            true => Poll::Ready(()),
            false => core.barrier.wait(recorded, entry, waker),
        });
        durable.await;
        let committer = &self.env.committer;
        while committer.lease_left().is_zero() || committer.worker() != self.owner {
            if committer.renew_lease(self.owner).await.is_err() {
                self.core.lock().stick("the worker could not renew its lease; resume the run".into());
                return std::future::pending().await;
            }
        }
    }

    async fn try_once(&self, job: &mut Job<'_>, attempt: Attempt) -> Result<Output, Error> {
        let timeout = job.timeout;
        let tried = async {
            let work = (job.work)(attempt);
            let Some(limit) = timeout else { return work.await };
            let timed_out =
                || Failure::new(FailureKind::TimedOut, format_args!("timed out after {limit:?}")).in_doubt();
            self.env.host.within(limit, work).await.unwrap_or_else(|| Err(Error::of(timed_out())))
        };
        let caught = AssertUnwindSafe(tried).catch_unwind().await;
        caught.unwrap_or_else(|panic| Err(Error::of(Failure::panicked(&*panic).in_doubt())))
    }

    fn succeed(&self, entry: EntryId, role: &Role, mut output: Output, events: Vec<Emitted>) -> Output {
        let core = &mut *self.core.lock();
        core.attempt_ended = true;
        if role.is_effect() {
            core.record(Record::Succeeded { entry, value: std::mem::take(&mut output.stored), events });
            if !core.state[entry].step.undos.undo {
                let _ = core.take_outcome(entry);
            }
        } else {
            core.record(Record::Undone { entry, events });
        }
        output
    }

    fn fail(&self, entry: EntryId, role: &Role, error: Error, retry: &Retry) {
        let (mut failure, retry_after) = error.into_recorded(&self.env.limits);
        if failure.is_cancelled() {
            failure.kind = FailureKind::Permanent;
        }
        let core = &mut *self.core.lock();
        core.attempt_ended = true;
        failure.step = Some(core.state.shown_path(entry));
        let is_stopped = role.is_effect() && core.state.doom(entry).is_some();
        let backoff = retry.delay_after(role.progress(core, entry).failed + 1, self.env.host.random());
        let retry_at = backoff
            .filter(|_| failure.kind != FailureKind::Permanent && !is_stopped)
            .map(|backoff| Timestamp::deadline(self.env.host.now(), retry_after.unwrap_or(backoff)));
        tracing::debug!(role = role.word(), kind = ?failure.kind, will_retry = retry_at.is_some(), "an attempt failed");
        if role.is_effect() {
            return core.record(Record::AttemptFailed { entry, failure, retry_at });
        }
        let cause = Failure::permanent(format_args!("the undo of {} failed", core.state.describe(entry)));
        core.record(Record::UndoFailed { entry, failure, retry_at });
        if retry_at.is_none() {
            self.doom(core, ROOT, cause);
        }
    }
}
