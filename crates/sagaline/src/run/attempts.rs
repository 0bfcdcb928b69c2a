//! Tries a step or an undo until it succeeds or its policy gives up.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::core::Core;
use super::step::Decode;
use super::wait::{Counted, OnStop};
use super::{Run, Stage};
use crate::journal::{
    Emitted, EntryId, Failure, FailureKind, Json, Name, Phase, Progress, ROOT, Record, Timestamp, UndoKind,
};
use crate::saga::{Attempt, Error, Retry};

pub(crate) type Work<'a> = Box<dyn FnMut(Attempt) -> BoxFuture<'a, Result<Output, Error>> + Send + 'a>;

/// The user's code, and the policy that it is tried under.
pub(crate) struct Job<'a> {
    pub work: Work<'a>,
    pub retry: Retry,
    pub timeout: Option<Duration>,
    pub decode: Decode,
}

/// Lets a test watch attempts, and stand in for the user's code.
pub(crate) trait Probe: Send + Sync {
    fn attempt<'a>(
        &'a self,
        tried: Tried,
        job: &'a mut Job<'_>,
        attempt: Attempt,
    ) -> BoxFuture<'a, Result<Output, Error>>;
}

/// Which step, or whose undo, an attempt belongs to.
#[derive(Clone, PartialEq)]
pub(crate) struct Tried {
    pub saga: String,
    pub name: Name,
    pub path: String,
    pub is_undo: bool,
}

/// A value as it is stored, and as decoded from that.
pub(crate) struct Output {
    pub stored: Json,
    pub decoded: Box<dyn Any + Send>,
}

impl Output {
    /// What an undo gives.
    pub fn none() -> Self {
        Self { stored: Json::default(), decoded: Box::new(()) }
    }

    pub fn typed<T: 'static>(self) -> T {
        *self.decoded.downcast().expect("an output has the type that it was decoded as")
    }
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

impl Run {
    /// Goes on from wherever the journal left off. `just_started` says that an attempt's start was recorded just now.
    pub(super) async fn attempts(
        self: &Arc<Self>,
        entry: EntryId,
        role: Role,
        job: &mut Job<'_>,
        mut just_started: bool,
    ) -> Result<Output, Failure> {
        loop {
            if !std::mem::take(&mut just_started) {
                // The rare paths are boxed, since every step in flight would otherwise carry their room.
                Box::pin(self.start_next(entry, &role)).await?;
            }
            let in_flight = Counted::attempt(self);
            self.barrier(entry).await;
            let (number, name) = {
                let core = self.core.lock();
                (role.progress(&core, entry).started, core.state[entry].name.clone())
            };
            let span = tracing::info_span!("attempt", step = ?name, role = role.word(), number);
            let attempt = Attempt::in_run(self.clone(), entry, role.clone(), number);
            let start = self.env.host.instant();
            let result = self.try_once(entry, job, &attempt).instrument(span).await;
            self.env.committer.tally.steps.note(self.env.host.instant() - start);
            let events = attempt.finish();
            match result {
                Ok(output) => return Ok(self.succeed(entry, &role, output, events)),
                // Our own shutdown cut it off, which is no failure. The next worker repeats it.
                Err(error) if error.is_by_shutdown() && self.env.stage() != Stage::Open => {
                    drop(in_flight);
                    return std::future::pending().await;
                }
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
        let on_stop = if role.is_effect() { OnStop::End } else { OnStop::GoOn };
        match phase {
            // An attempt that was cut off is repeated even in a scope that unwinds, to learn how it went.
            Phase::Idle | Phase::Open => {}
            Phase::BackingOff(until) if self.wait_until(entry, Some(until), on_stop).await.is_ok() => {}
            Phase::BackingOff(_) | Phase::GaveUp | Phase::Done => return Err(give_up()),
        }
        let started = self.until(|core, _| {
            if core.stuck.is_some() || self.env.stage() != Stage::Open {
                return Poll::Pending;
            } else if role.is_effect() && phase != Phase::Open && !self.has_room(core, 1) {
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
    pub(super) async fn barrier(&self, entry: EntryId) {
        let recorded = self.core.lock().state.len;
        let durable = self.until(|core, waker| match core.durable >= recorded {
            true => Poll::Ready(()),
            false => core.barrier.wait(recorded, entry, waker),
        });
        durable.await;
        if !self.env.committer.holds_lease(self.owner) {
            let held =
                async { self.or_stick(self.env.committer.hold_lease(self.owner).await.map_err(Into::into)).await };
            Box::pin(held).await
        }
    }

    async fn try_once(&self, entry: EntryId, job: &mut Job<'_>, attempt: &Attempt) -> Result<Output, Error> {
        let (decode, panicked) =
            (job.decode, |panic: Box<dyn Any + Send>| Error::of(Failure::panicked(&*panic).in_doubt()));
        let tried = async {
            let (timeout, work) = (job.timeout, self.begin_work(entry, job, attempt.clone()));
            match timeout {
                None => work.await,
                Some(limit) => Box::pin(self.env.host.within(limit, work)).await.unwrap_or_else(|| {
                    let message = format_args!("timed out after {limit:?}");
                    Err(Error::of(Failure::new(FailureKind::TimedOut, message).in_doubt()))
                }),
            }
        };
        let caught = AssertUnwindSafe(tried).catch_unwind().await;
        match caught.map_err(panicked).flatten() {
            // It may yet commit, whoever stopped waiting for it.
            Err(error) if attempt.has_open_transaction() => {
                let committed = Box::pin(attempt.settle_transaction(error)).await?;
                catch_unwind(|| decode(committed))
                    .map_err(panicked)?
                    .map_err(|problem| Error::permanent(problem).unsure())
            }
            ended => ended,
        }
    }

    fn begin_work<'a>(
        &'a self,
        entry: EntryId,
        job: &'a mut Job<'_>,
        attempt: Attempt,
    ) -> BoxFuture<'a, Result<Output, Error>> {
        match &self.env.probe {
            None => (job.work)(attempt),
            Some(probe) => probe.attempt(self.tried(entry, &attempt), job, attempt),
        }
    }

    fn tried(&self, entry: EntryId, attempt: &Attempt) -> Tried {
        let state = &self.core.lock().state;
        let (name, path) = (state[entry].name.clone(), state.shown_path(entry));
        Tried { saga: self.about.saga.clone(), name, path, is_undo: attempt.cause().is_some() }
    }

    fn succeed(&self, entry: EntryId, role: &Role, mut output: Output, events: Vec<Emitted>) -> Output {
        let core = &mut *self.core.lock();
        core.attempt_ended = true;
        if role.is_effect() {
            core.succeed(entry, std::mem::take(&mut output.stored), events);
        } else {
            core.record(Record::Undone { entry, events });
        }
        output
    }

    fn fail(&self, entry: EntryId, role: &Role, error: Error, retry: &Retry) {
        let ends_doubt = error.is_certain();
        let (failure, retry_after) = error.into_recorded(self.env.limits.value_bytes);
        let mut failure = failure.not_as_a_stop();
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
            return core.record(Record::AttemptFailed { entry, failure, retry_at, ends_doubt });
        }
        let cause = Failure::permanent(format_args!("the undo of {} failed", core.state.describe(entry)));
        core.record(Record::UndoFailed { entry, failure, retry_at });
        if retry_at.is_none() {
            self.doom(core, ROOT, cause);
        }
    }
}
