//! Runs a scope's body, and sees to it that the scope succeeds or leaves nothing standing.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::BoxFuture;

use super::Run;
use super::core::{Body, Core};
use super::verb::Verb;
use super::wait::OnStop;
use crate::journal::{EntryId, Failure, FailureKind, Json, Kind, ROOT, Record, Settled};

#[derive(Clone)]
pub(crate) struct Scope {
    pub run: Arc<Run>,
    pub(super) id: EntryId,
}

impl Scope {
    /// Runs `body` in a scope inside this one.
    pub async fn nest<'a, T>(
        &self,
        name: &str,
        body: impl FnOnce(Scope) -> BoxFuture<'a, Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.check_depth()?;
        let verb = self.begin(Kind::Scope, name).await?;
        let inner = Scope { run: self.run.clone(), id: verb.entry() };
        let returned = inner.run_body(body(inner.clone())).await;
        inner.finish(&verb, returned).await
    }

    /// A fork and its branch count as one level.
    pub(super) fn check_depth(&self) -> Result<(), Failure> {
        let limit = self.run.env.limits.scope_depth;
        match self.run.core.lock().state.lineage(self.id).filter(|scope| scope.kind != Kind::Branch).count() {
            depth if depth <= limit => Ok(()),
            _ => Err(Failure::permanent(format_args!("scopes are nested past the limit of {limit} (`scope_depth`)"))),
        }
    }

    /// Takes a scope from its body's return to the outcome that its parent hears.
    pub(super) async fn finish<T>(&self, verb: &Verb<'_>, returned: Result<T, Failure>) -> Result<T, Failure> {
        let _locks = self.run.free_locks_after(self.id);
        if let Some(outcome) = verb.recorded_outcome().await {
            return outcome.and(returned);
        }
        let outcome = self.conclude(returned).await;
        let core = &mut *self.run.core.lock();
        let outcome = core.settle(self.id, outcome);
        self.run.branch_ended(core, self.id, outcome.is_ok());
        outcome
    }

    /// The run's own scope, to the point where it can be closed.
    pub(super) async fn run_root(self, body: BoxFuture<'static, Result<Json, Failure>>) -> Json {
        let returned = self.run_body(body).await;
        let live = self.run.until(|core, waker| {
            core.poll_live(ROOT, waker).map(|()| {
                if core.state.ending.is_some() && !core.state.repairing {
                    core.record(Record::RepairStarted {});
                }
            })
        });
        live.await;
        self.conclude(returned).await.unwrap_or_default()
    }

    pub(super) async fn run_body<T>(&self, mut body: BoxFuture<'_, Result<T, Failure>>) -> Result<T, Failure> {
        self.run.core.lock().set_body(self.id, Body::Busy);
        let returned = poll_fn(|cx| match catch_unwind(AssertUnwindSafe(|| body.as_mut().poll(cx))) {
            Ok(Poll::Pending) if self.run.core.lock().live[self.id as usize].refusals > 1 => {
                Poll::Ready(Err(Failure::new(FailureKind::Cancelled, "stopped")))
            }
            Ok(poll) => poll,
            Err(panic) => Poll::Ready(Err(Failure::panicked(&*panic))),
        })
        .await;
        let _ = catch_unwind(AssertUnwindSafe(|| drop(body)));
        let core = &mut *self.run.core.lock();
        core.set_body(self.id, Body::NotRunning);
        self.check_ending(core, returned.as_ref().err());
        returned
    }

    /// A body that returns must have used all that is recorded of it, and left no verb half done.
    fn check_ending(&self, core: &mut Core, failure: Option<&Failure>) {
        let succeeded_before = matches!(core.state[self.id].outcome, Some((_, Settled::Succeeded(_))));
        let recorded = match core.upcoming(self.id) {
            Some(entry) => format!("before {}", core.state.describe(entry)),
            None if succeeded_before && failure.is_some() => "where it had succeeded".to_owned(),
            None => {
                // `mem::forget` gets round a verb's own check.
                return self.sweep(core, core.state[self.id].children.clone());
            }
        };
        let returns = failure.map_or("returns".to_owned(), |failure| format!("fails ({failure})"));
        core.mismatch(format_args!("{} now {returns} {recorded}", core.state.describe(self.id)));
    }

    fn sweep(&self, core: &mut Core, entries: impl IntoIterator<Item = EntryId>) {
        for entry in entries {
            if core.state[entry].outcome.is_none() {
                self.run.check_not_abandoned(core, entry);
            }
        }
    }

    /// Decides how the scope ends and, unless it succeeds, unwinds it. Replay must be over.
    async fn conclude<T>(&self, returned: Result<T, Failure>) -> Result<T, Failure> {
        if self.decide(returned.as_ref().err()) {
            let are_done = |core: &mut Core| (core.live[self.id as usize].background_lanes == 0).then_some(());
            Box::pin(self.run.wait_for(self.id, None, OnStop::GoOn, are_done)).await?;
        }
        let failure = {
            let state = &self.run.core.lock().state;
            match (returned, &state[self.id].unwinding, state.doom(self.id)) {
                (_, Some((_, own_cause)), _) => (**own_cause).clone(),
                (returned, None, None) => return returned,
                (Err(failure), None, Some(_)) if !failure.is_cancelled() => failure,
                (_, None, Some((_, cause))) => cause.as_stop(),
            }
        };
        if self.id == ROOT {
            // Nothing runs any more, so whatever has no outcome was below a verb that the body let go of.
            let core = &mut *self.run.core.lock();
            self.sweep(core, (1..core.state.next_entry()).rev());
        }
        self.run.unwind_unless_covered(self.id).await;
        Err(failure)
    }

    /// Dooms the scope if its body failed, and stops whatever still runs in it. Says whether anything does.
    fn decide(&self, failure: Option<&Failure>) -> bool {
        let core = &mut *self.run.core.lock();
        if let Some(failure) = failure.filter(|_| core.state.doom(self.id).is_none()) {
            self.run.doom(core, self.id, failure.clone().not_as_a_stop());
        }
        let has_lanes = core.live[self.id as usize].background_lanes > 0;
        if has_lanes {
            let (entries, reason) = (core.state[self.id].children.clone(), Failure::stop("its scope ended"));
            for entry in entries {
                if core.state[entry].kind.policy().is_some() {
                    self.run.stop_fork(core, entry, &reason);
                }
            }
        }
        has_lanes
    }

    /// Has a branch end as cancelled.
    pub fn stop(&self, reason: &str) -> Failure {
        let reason = Failure::stop(reason);
        self.run.stop_branches(&mut self.run.core.lock(), vec![self.id], &reason);
        reason
    }

    /// Stops the run until a deploy or a person fixes `reason`.
    pub async fn stick<T>(&self, reason: String) -> T {
        self.mark_stuck(reason);
        std::future::pending().await
    }

    /// The body goes on to its next verb, and stops there.
    pub fn mark_stuck(&self, reason: String) {
        self.run.core.lock().stick(reason);
        self.run.wake();
    }
}
