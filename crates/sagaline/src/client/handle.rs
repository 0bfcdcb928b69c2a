//! Reads and waits for one run.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{CallError, CallErrorKind, Client, Trail};
use crate::journal::{Ending, Plain, Record, RunId, State, Status};
use crate::run::Signal;
use crate::saga::Value;
use crate::store::{Rows, RunInfo};
use crate::worker::Word;

/// A run is all but sure not to have ended this soon after it was queued. If it has, polling finds that out.
const JUST_QUEUED: Duration = Duration::from_micros(200);

/// One run. Dropping the handle does nothing to it.
pub struct RunHandle<O> {
    pub(super) client: Client,
    pub(super) id: RunId,
    pub(super) deduplicated: bool,
    /// Known if the run ended in the call that made this handle.
    pub(super) ending: Option<Arc<Ending>>,
    /// When this worker queued it, if it may also be the one to execute it.
    pub(super) queued_at: Option<Instant>,
    pub(super) output: PhantomData<fn() -> O>,
}

impl<O> RunHandle<O> {
    pub(crate) fn new(client: Client, id: RunId) -> Self {
        Self { client, id, deduplicated: false, ending: None, queued_at: None, output: PhantomData }
    }

    /// The run's id.
    pub fn id(&self) -> RunId {
        self.id
    }

    /// Whether the call that gave this handle attached to an earlier run with the same key.
    pub fn deduplicated(&self) -> bool {
        self.deduplicated
    }

    /// Waits for the run to end, on whichever worker, and gives its output. Any other ending is an error, and so
    /// is a run that is stuck, although that may yet go on.
    pub async fn result(&self) -> Result<O, CallError>
    where
        O: Value,
    {
        let ending = match &self.ending {
            Some(ending) => ending.clone(),
            None => Box::pin(self.until_ended()).await?,
        };
        if ending.status != Status::Completed {
            return Err(CallError::ended(self.id, ending));
        }
        ending
            .output
            .decode()
            .map_err(|problem| self.unreadable(format_args!("it completed, but its output does not decode: {problem}")))
    }

    /// Where the run is now.
    pub async fn status(&self) -> Result<Status, CallError> {
        Ok(self.info().await?.status)
    }

    /// The run as a list shows it.
    pub async fn info(&self) -> Result<RunInfo, CallError> {
        self.client.info(self.id).await
    }

    /// All that has happened in the run so far. Its `Display` is the trail as text.
    pub async fn trail(&self) -> Result<Trail, CallError> {
        let info = self.info().await?;
        let env = &self.client.worker().env;
        // A run that a worker holds acts on a cancel at once, and one that is parked is woken by it.
        let may_wait = matches!(info.status, Status::Stuck | Status::Queued);
        let signals = if may_wait { env.signals(self.id, 0).await? } else { Vec::new() };
        let cancel = signals.iter().find_map(|body| match serde_json::from_slice(body) {
            Ok(Signal::Cancel { reason }) => Some(reason),
            _ => None,
        });
        Ok(Trail::new(info, &env.store.journal(self.id, Rows::All).await?, cancel))
    }

    pub(super) async fn until_ended(&self) -> Result<Arc<Ending>, CallError> {
        let worker = self.client.worker();
        if self.queued_at.is_some_and(|queued_at| worker.env.host.instant() < queued_at + JUST_QUEUED)
            && let Some(ending) = self.heard(worker.watchers.watch(self.id).await.ok())?
        {
            return Ok(ending);
        }
        let info = match self.until(|info| info.status.is_ended() || info.status == Status::Stuck).await? {
            Rest::Ended(ending) => return Ok(ending),
            Rest::Seen(info) => info,
        };
        if info.status == Status::Stuck {
            return Err(self.stuck(&info));
        }
        // A repair's records may follow the ending of a failed run.
        let rows = if info.status == Status::Failed { Rows::All } else { Rows::Last };
        let closed = |record| if let Record::Closed(ending) = record { Some(ending) } else { None };
        Ok(self.client.worker().env.find_record(self.id, rows, closed).await?)
    }

    pub(super) async fn until(&self, is_done: impl Fn(&RunInfo) -> bool) -> Result<Rest, CallError> {
        loop {
            // In this order, no change can fall between the two.
            let told = self.client.worker().watchers.watch(self.id);
            let info = self.info().await?;
            if is_done(&info) {
                return Ok(Rest::Seen(Box::new(info)));
            }
            if let Some(ending) = self.heard(told.await.ok())? {
                return Ok(Rest::Ended(ending));
            }
        }
    }

    pub(super) fn heard(&self, word: Option<Word>) -> Result<Option<Arc<Ending>>, CallError> {
        let (kind, what) = match word {
            Some(Word::Ended(ending)) => return Ok(Some(ending)),
            Some(Word::Look) => return Ok(None),
            Some(Word::Never) => (
                CallErrorKind::Stuck,
                "would wait for ever: nothing in this test sends what it waits for, or knows its saga",
            ),
            None => (CallErrorKind::ShutDown, "had not ended when the engine shut down; it goes on in the next worker"),
        };
        Err(CallError::of_run(kind, self.id, None, what))
    }

    /// The state that the run's journal gives.
    pub(crate) async fn fold(&self) -> Result<State, CallError> {
        let rows = self.client.worker().env.store.journal(self.id, Rows::All).await?;
        State::fold(&rows).map_err(|problem| self.unreadable(problem))
    }

    /// The run's signals, without the first `skip`.
    pub(super) async fn signals(&self, skip: u32) -> Result<Vec<Signal>, CallError> {
        let bodies = self.client.worker().env.signals(self.id, skip).await?;
        bodies.iter().map(|body| serde_json::from_slice(body).map_err(|problem| self.unreadable(problem))).collect()
    }

    pub(super) fn stuck(&self, info: &RunInfo) -> CallError {
        let reason = Plain(info.reason.as_deref().unwrap_or_default());
        CallError::of_run(CallErrorKind::Stuck, self.id, Some(info.status), format_args!("is stuck: {reason}"))
    }

    pub(super) fn unreadable(&self, problem: impl fmt::Display) -> CallError {
        CallError::of_run(
            CallErrorKind::Store,
            self.id,
            None,
            format_args!("cannot be read: {}", Plain(&problem.to_string())),
        )
    }
}

/// How a wait for a run came to an end.
pub(super) enum Rest {
    /// In this worker, just now.
    Ended(Arc<Ending>),
    Seen(Box<RunInfo>),
}

impl<O> Clone for RunHandle<O> {
    fn clone(&self) -> Self {
        Self { client: self.client.clone(), ending: self.ending.clone(), ..*self }
    }
}

impl<O> fmt::Debug for RunHandle<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("id", &self.id).finish_non_exhaustive()
    }
}
