//! The one way in which an entry waits: for a condition, for the clock, or until its scope is stopped.

use std::task::Poll;

use super::core::Core;
use super::{Run, Scope};
use crate::journal::{EntryId, Failure, Kind, Timestamp};

/// Whether a decision to unwind ends a wait.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnStop {
    End,
    GoOn,
}

impl Run {
    /// `Ok(None)` means that the time is up. Whoever makes `check` true must wake the entry.
    pub(super) async fn wait_for<T>(
        &self,
        entry: EntryId,
        until: Option<Timestamp>,
        on_stop: OnStop,
        mut check: impl FnMut(&mut Core) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let stop =
            |core: &Core| core.state.doom(entry).filter(|_| on_stop == OnStop::End).map(|(_, cause)| cause.as_stop());
        let woken = self.until(|core, waker| {
            if core.stuck.is_some() {
                return Poll::Pending;
            }
            let found = if stop(core).is_none() { check(core) } else { None };
            // The time of day is asked too, since it may have been set back.
            let has_run_out = until.is_some_and(|until| Some(until) <= core.arrivals.clock && until <= self.env.now());
            let stop = stop(core);
            if stop.is_none() && found.is_none() && !has_run_out {
                core.live[entry as usize].waker = Some(waker.clone());
                return until.map_or(Poll::Pending, |until| core.timers.wait(until, entry, waker));
            }
            if let Some(until) = until {
                core.timers.leave(until, entry);
            }
            Poll::Ready(stop.map_or(Ok(found), Err))
        });
        woken.await
    }

    pub(super) async fn wait_until(
        &self,
        entry: EntryId,
        until: Option<Timestamp>,
        on_stop: OnStop,
    ) -> Result<(), Failure> {
        self.wait_for(entry, until, on_stop, |_| None::<()>).await.map(drop)
    }
}

impl Scope {
    pub async fn sleep(&self, name: &str, until: Timestamp) -> Result<(), Failure> {
        let verb = self.begin(Kind::Sleep { until }, name).await?;
        if let Some(outcome) = verb.recorded_outcome().await {
            return outcome.map(drop);
        }
        verb.settle(self.run.wait_until(verb.entry(), verb.deadline(), OnStop::End).await)
    }
}

/// Counts something in the run for as long as it exists.
pub(super) struct Counted<'a>(&'a Run, fn(&mut Core) -> &mut usize);

impl<'a> Counted<'a> {
    /// While there is one, the run is neither parked nor let go in a graceful shutdown.
    pub fn attempt(run: &'a Run) -> Self {
        Self::new(run, |core| &mut core.attempts)
    }

    /// A wait that a signal can end.
    pub fn listener(run: &'a Run) -> Self {
        Self::new(run, |core| &mut core.listeners)
    }

    fn new(run: &'a Run, count: fn(&mut Core) -> &mut usize) -> Self {
        *count(&mut run.core.lock()) += 1;
        Self(run, count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        *(self.1)(&mut self.0.core.lock()) -= 1;
    }
}
