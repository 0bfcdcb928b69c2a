//! Runs a scope's body, and sees to it that the scope succeeds or leaves nothing standing.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::BoxFuture;

use super::Run;
use super::core::{Body, Core};
use crate::journal::{EntryId, Failure, FailureKind, Json, Kind, Outcome, ROOT, Record};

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
        let limit = self.run.env.limits.scope_depth;
        if self.run.core.lock().state.lineage(self.id).count() > limit {
            return Err(Failure::permanent(format_args!(
                "scopes are nested past the limit of {limit} (`scope_depth`)"
            )));
        }
        let verb = self.begin(Kind::Scope, name).await?;
        let inner = Scope { run: self.run.clone(), id: verb.entry() };
        let returned = inner.run_body(body(inner.clone())).await;
        if let Some(outcome) = verb.recorded_outcome().await {
            return outcome.and(returned);
        }
        let outcome = inner.conclude(returned).await;
        verb.settle(outcome)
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

    async fn run_body<T>(&self, mut body: BoxFuture<'_, Result<T, Failure>>) -> Result<T, Failure> {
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
        let succeeded_before = matches!(core.state[self.id].outcome, Some((_, Outcome::Succeeded(_))));
        let recorded = match core.upcoming(self.id) {
            Some(entry) => format!("before {}", core.state.describe(entry)),
            None if succeeded_before && failure.is_some() => "where it had succeeded".to_owned(),
            None => {
                // `mem::forget` gets round a verb's own check.
                for entry in core.state[self.id].children.clone() {
                    self.run.check_not_abandoned(core, entry);
                }
                return;
            }
        };
        let returns = failure.map_or("returns".to_owned(), |failure| format!("fails ({failure})"));
        core.mismatch(format_args!("{} now {returns} {recorded}", core.state.describe(self.id)));
    }

    /// Decides how the scope ends and, unless it succeeds, unwinds it. Replay must be over.
    async fn conclude<T>(&self, returned: Result<T, Failure>) -> Result<T, Failure> {
        let failure = {
            let core = &mut *self.run.core.lock();
            let own_cause = core.state[self.id].unwinding.as_ref().map(|(_, cause)| (**cause).clone());
            let stop = core.state.doom(self.id).map(|(_, cause)| cause.as_stop());
            match (returned, own_cause, stop) {
                (_, Some(cause), _) => cause,
                (Ok(output), None, None) => return Ok(output),
                (Err(failure), None, Some(_)) if !failure.is_cancelled() => failure,
                (_, None, Some(stop)) => stop,
                (Err(mut failure), None, None) => {
                    // Only the engine says that a scope was cancelled.
                    if failure.is_cancelled() {
                        failure.kind = FailureKind::Permanent;
                    }
                    self.run.doom(core, self.id, failure.clone());
                    failure
                }
            }
        };
        self.run.unwind(self.id).await;
        Err(failure)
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
