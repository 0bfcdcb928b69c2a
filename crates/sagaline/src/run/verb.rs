//! The life of one entry: it is found in the journal or begun anew, and then gets exactly one outcome.

use std::task::{Poll, Waker, ready};

use super::core::{Body, Core, Next};
use super::{Run, Scope, Stage};
use crate::journal::{Emitted, EntryId, Failure, Json, Kind, Policy, ROOT, Record, Settled, Timestamp};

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
        self.begin_named_by_us(kind, name).await
    }

    pub(super) async fn begin_named_by_us(&self, kind: Kind, name: &str) -> Result<Verb<'_>, Failure> {
        self.check_task()?;
        let mut verb = Verb { run: &self.run, scope: self.id, entry: None, is_new: false };
        self.run.until(|core, waker| verb.poll_begin(core, waker, &kind, name)).await?;
        Ok(verb)
    }

    /// On another task, the order of a run's verbs would depend on timing that nothing records.
    pub(super) fn check_task(&self) -> Result<(), Failure> {
        match self.run.waker.is_polling_here() {
            true => Ok(()),
            false => {
                Err(Failure::permanent("a `Cx` was used on another task than its run's; use `cx.fork`, not `spawn`"))
            }
        }
    }
}

impl<'a> Verb<'a> {
    /// For a branch, whose entry its fork has begun.
    pub fn adopt(fork: &'a Scope, entry: EntryId) -> Self {
        Self { run: &fork.run, scope: fork.id, entry: Some(entry), is_new: false }
    }

    /// The stored one, which wins over what the code would work out now.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.run.core.lock().state[self.entry()].kind.deadline()
    }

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
        // Branches that borrow are run by their join, so a fork of them is never on record without it.
        let is_bound =
            matches!(kind, Kind::Join { fork, .. } if core.state[*fork].kind.policy().is_some_and(Policy::borrows));
        if !is_bound {
            if core.state.doom(self.scope).is_none() {
                ready!(core.poll_live(self.scope, waker));
            }
            if let Err(refusal) = self.run.admit(core, self.scope) {
                return if core.count_refusal(self.scope) { Poll::Pending } else { Poll::Ready(Err(refusal)) };
            } else if self.run.env.stage() != Stage::Open {
                return Poll::Pending;
            }
        }
        let began = Record::Began { scope: self.scope, kind: kind.clone(), name: name.into() };
        (self.entry, self.is_new) = (Some(core.record_entry(self.scope, began)), true);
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
    /// A body that swallows one refusal gets no second one to spin on. If this says so, its scope drops it.
    pub(super) fn count_refusal(&mut self, scope: EntryId) -> bool {
        let refusals = &mut self.live[scope as usize].refusals;
        *refusals += 1;
        *refusals > 1
    }

    pub(super) fn succeed(&mut self, entry: EntryId, value: Json, events: Vec<Emitted>) {
        self.record(Record::Succeeded { entry, value, events });
        if !self.state[entry].step.undos.undo {
            let _ = self.take_outcome(entry);
        }
    }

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
            Some((_, Settled::Succeeded(value))) if entry.step.undos.undo => Ok(value.clone()),
            Some((_, Settled::Succeeded(value))) => Ok(std::mem::take(value)),
            Some((_, Settled::Failed(failure) | Settled::Dropped(failure))) => Err((**failure).clone()),
            None => Err(Failure::permanent("the entry has no outcome")),
        }
    }
}

impl Run {
    /// Whether something new may begin in a scope.
    pub(super) fn admit(&self, core: &mut Core, scope: EntryId) -> Result<(), Failure> {
        if core.state.doom(scope).is_none() {
            if core.state[scope].outcome.is_some() {
                return Err(Failure::permanent("this `Cx` was used after its scope had ended"));
            }
            self.has_room(core, 1);
            self.heed_deadlines(core, scope);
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
                "the body dropped {} before it had ended; use its own `.timeout(..)` or a `cx.fork`, and do not put \
                 verbs under `tokio::time::timeout` or `select!`",
                core.state.describe(entry)
            ));
            core.record(Record::Dropped { entry, failure: failure.clone() });
            self.doom(core, ROOT, failure);
        }
    }
}
