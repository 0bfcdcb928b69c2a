//! The life of one entry: it is found in the journal or begun anew, and then gets exactly one outcome.

use std::task::{Poll, Waker, ready};

use super::core::{Body, Core, Next};
use super::{Run, Scope, Stage};
use crate::journal::{EntryId, Failure, Json, Kind, Outcome, ROOT, Record, Timestamp};

/// A verb that a body is waiting in. Dropping it before its entry has an outcome unwinds the run.
pub(super) struct Verb<'a> {
    pub run: &'a Run,
    scope: EntryId,
    /// `None` until it has begun.
    entry: Option<EntryId>,
    /// Whether this execution began it.
    pub is_new: bool,
}

impl Scope {
    /// Fails if the name is bad or the scope is unwinding.
    pub(super) async fn begin(&self, kind: Kind, name: &str) -> Result<Verb<'_>, Failure> {
        self.run.env.limits.check_name(format_args!("{} name", kind.word()), name).map_err(Failure::permanent)?;
        let mut verb = Verb { run: &self.run, scope: self.id, entry: None, is_new: false };
        self.run.until(|core, waker| verb.poll_begin(core, waker, &kind, name)).await?;
        Ok(verb)
    }

    /// An entry that needs no waiting. It gives the recorded value, or else records `value`.
    ///
    /// The error says why nothing was recorded. No effect can follow in that case, so any value will do.
    pub fn note(&self, kind: Kind, name: &str, value: Json) -> Result<Json, Failure> {
        let core = &mut *self.run.core.lock();
        let entry = match core.reach(self.id, &kind, name) {
            Next::Recorded(entry) => {
                core.replayed(core.state[entry].began_at);
                entry
            }
            // The body goes on to its next verb, and stops there.
            Next::Mismatch => return Ok(value),
            Next::Nothing if core.gone || core.stuck.is_some() => return Ok(value),
            Next::Nothing => {
                self.run.admit(core, self.id)?;
                core.record_entry(self.id, Record::Noted { scope: self.id, kind, name: name.into(), value })
            }
        };
        core.take_outcome(entry)
    }

    pub async fn sleep(&self, name: &str, until: Timestamp) -> Result<(), Failure> {
        let verb = self.begin(Kind::Sleep { until }, name).await?;
        if let Some(outcome) = verb.recorded_outcome().await {
            return outcome.map(drop);
        }
        // The stored deadline wins.
        let until = self.run.core.lock().state[verb.entry()].kind.deadline().unwrap_or(until);
        let woke = self.run.wait(verb.entry(), until, true).await;
        verb.settle(woke)
    }
}

impl Verb<'_> {
    pub fn entry(&self) -> EntryId {
        self.entry.expect("only a verb that has begun is handed out")
    }

    fn poll_begin(&mut self, core: &mut Core, waker: &Waker, kind: &Kind, name: &str) -> Poll<Result<(), Failure>> {
        core.shift_body(self.scope, Body::InVerb);
        if self.entry.is_none() {
            match core.reach(self.scope, kind, name) {
                Next::Recorded(entry) => self.entry = Some(entry),
                Next::Mismatch => return Poll::Pending,
                Next::Nothing => return self.poll_begin_anew(core, waker, kind, name),
            }
        }
        core.poll_turn(core.state[self.entry()].began_at, self.entry(), waker).map(Ok)
    }

    fn poll_begin_anew(
        &mut self,
        core: &mut Core,
        waker: &Waker,
        kind: &Kind,
        name: &str,
    ) -> Poll<Result<(), Failure>> {
        if core.state.doom(self.scope).is_none() {
            ready!(core.poll_live(self.scope, waker));
        }
        if let Err(refusal) = self.run.admit(core, self.scope) {
            // A body that swallows one refusal gets no second one to spin on: its scope drops it.
            let live = &mut core.live[self.scope as usize];
            live.refusals += 1;
            return if live.refusals == 1 { Poll::Ready(Err(refusal)) } else { Poll::Pending };
        }
        if self.run.env.stage() != Stage::Open {
            return Poll::Pending;
        }
        let began = Record::Began { scope: self.scope, kind: kind.clone(), name: name.into() };
        (self.entry, self.is_new) = (Some(core.record_entry(self.scope, began)), true);
        self.run.waker.rouse_unless_polling();
        Poll::Ready(Ok(()))
    }

    /// Gives the outcome in its turn, if the journal has one. If not, it waits until replay is over.
    pub async fn recorded_outcome(&self) -> Option<Result<Json, Failure>> {
        let entry = self.entry();
        let in_turn = self.run.until(|core, waker| match core.state[entry].outcome {
            Some((position, _)) => core.poll_turn(position, entry, waker).map(|()| Some(core.take_outcome(entry))),
            None => core.poll_live(entry, waker).map(|()| None),
        });
        in_turn.await
    }

    pub fn settle<T>(&self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        self.run.core.lock().settle(self.entry(), outcome)
    }
}

impl Drop for Verb<'_> {
    fn drop(&mut self) {
        let core = &mut *self.run.core.lock();
        core.shift_body(self.scope, Body::Busy);
        if let Some(entry) = self.entry {
            self.run.check_not_abandoned(core, entry);
        }
    }
}

impl Core {
    pub(super) fn settle<T>(&mut self, entry: EntryId, outcome: Result<T, Failure>) -> Result<T, Failure> {
        self.record(match &outcome {
            Ok(_) => Record::Succeeded { entry, value: Json::default(), events: Vec::new() },
            Err(failure) => Record::Failed { entry, failure: failure.clone() },
        });
        outcome
    }

    /// The body gets a value once, so only an undo keeps one in memory.
    pub(super) fn take_outcome(&mut self, entry: EntryId) -> Result<Json, Failure> {
        let entry = &mut self.state[entry];
        match &mut entry.outcome {
            Some((_, Outcome::Succeeded(value))) if entry.step.undos.undo => Ok(value.clone()),
            Some((_, Outcome::Succeeded(value))) => Ok(std::mem::take(value)),
            Some((_, Outcome::Failed(failure) | Outcome::Dropped(failure))) => Err((**failure).clone()),
            None => Err(Failure::permanent("the entry has no outcome")),
        }
    }
}

impl Run {
    /// Whether something new may begin in a scope.
    fn admit(&self, core: &mut Core, scope: EntryId) -> Result<(), Failure> {
        if core.state.doom(scope).is_none() {
            if core.state[scope].outcome.is_some() {
                return Err(Failure::permanent("this `Cx` was used after its scope had ended"));
            }
            self.has_room(core);
        }
        core.state.doom(scope).map_or(Ok(()), |(_, cause)| Err(cause.as_stop()))
    }

    /// For an entry whose future the body has let go of.
    pub(super) fn check_not_abandoned(&self, core: &mut Core, entry: EntryId) {
        if core.gone || core.stuck.is_some() {
            return;
        }
        let last_turn = core.state[entry].outcome.as_ref().map(|(position, _)| *position);
        if core.awaits_replay(last_turn.unwrap_or(core.state[entry].began_at)) {
            core.mismatch(format_args!("the code now drops {}, which it awaited", core.state.describe(entry)));
        } else if last_turn.is_none() {
            let failure = Failure::permanent(format_args!(
                "the body dropped {} before it had ended; bound a step with its own `.timeout(..)`, and do not put \
                 verbs under `tokio::time::timeout` or `select!`",
                core.state.describe(entry)
            ));
            core.record(Record::Dropped { entry, failure: failure.clone() });
            self.doom(core, ROOT, failure);
        }
    }

    /// Waits for the clock. If `stoppable`, a decision to unwind ends the wait.
    pub(super) async fn wait(&self, entry: EntryId, until: Timestamp, stoppable: bool) -> Result<(), Failure> {
        let woken = self.until(|core, waker| {
            let stop = core.state.doom(entry).filter(|_| stoppable).map(|(_, cause)| cause.as_stop());
            if stop.is_none() && self.env.now() < until {
                core.live[entry as usize].waker = Some(waker.clone());
                return core.timers.wait(until, entry, waker);
            }
            core.timers.leave(until, entry);
            Poll::Ready(stop.map_or(Ok(()), Err))
        });
        woken.await
    }
}
