use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Serialize;

use super::transactional::Begun;
use super::{Error, Result};
use crate::host::{Host, Tokio};
use crate::journal::{Emitted, EntryId, Failure, Json, Plain, Readable, RunId};
use crate::limits::Limits;
use crate::run::{LIFECYCLE_PREFIX, Role, Run};
use crate::store::DEFAULT_TENANT;

/// One try of a step or of an undo.
#[derive(Clone)]
pub struct Attempt(Arc<Inner>);

struct Inner {
    /// An action that is called outside a saga has none.
    run: Option<Arc<Run>>,
    run_id: RunId,
    entry: EntryId,
    role: Role,
    number: u32,
    key: OnceLock<String>,
    transaction: OnceLock<Begun>,
    /// The events and their bytes so far, until the attempt is over.
    events: Mutex<Option<(Vec<Emitted>, usize)>>,
}

impl Attempt {
    pub(crate) fn in_run(run: Arc<Run>, entry: EntryId, role: Role, number: u32) -> Self {
        let events = Mutex::new(Some((Vec::new(), 0)));
        Self(Arc::new(Inner {
            run_id: run.id,
            run: Some(run),
            entry,
            role,
            number,
            key: OnceLock::new(),
            transaction: OnceLock::new(),
            events,
        }))
    }

    pub(crate) fn outside_a_run() -> Self {
        let run_id = RunId::new(Tokio.now().into(), Tokio.random());
        let (key, events) = (OnceLock::new(), Mutex::new(None));
        Self(Arc::new(Inner {
            run: None,
            run_id,
            entry: 0,
            role: Role::Effect,
            number: 1,
            key,
            transaction: OnceLock::new(),
            events,
        }))
    }

    /// The same attempt, with events of its own.
    pub(crate) fn twin(&self) -> Self {
        let Inner { run, entry, role, number, .. } = &*self.0;
        run.clone().map_or_else(|| self.clone(), |run| Self::in_run(run, *entry, role.clone(), *number))
    }

    pub(super) fn run(&self) -> Option<&Run> {
        self.0.run.as_deref()
    }

    pub(super) fn transaction(&self) -> &OnceLock<Begun> {
        &self.0.transaction
    }

    pub(crate) fn finish(&self) -> Vec<Emitted> {
        self.0.events.lock().take().unwrap_or_default().0
    }

    /// The idempotency key to give the outside world: a UUID that is the same on every attempt and after every
    /// crash, and that no other step or undo has.
    pub fn key(&self) -> &str {
        let Inner { run, run_id, entry, role, key, .. } = &*self.0;
        key.get_or_init(|| run.as_ref().map_or_else(|| run_id.to_string(), |run| run.key(*entry, role).to_string()))
    }

    /// Counts the attempts that were started, from 1.
    pub fn number(&self) -> u32 {
        self.0.number
    }

    /// The run that it belongs to. Outside a saga, this is a new id that names no stored run.
    pub fn run_id(&self) -> RunId {
        self.0.run_id
    }

    /// Whose run it is.
    pub fn tenant(&self) -> &str {
        self.0.run.as_ref().map_or(DEFAULT_TENANT, |run| &run.about.tenant)
    }

    /// Who asked for the run.
    pub fn actor(&self) -> Option<&str> {
        self.0.run.as_ref()?.about.actor.as_deref()
    }

    /// In an undo, why the step is being undone.
    pub fn cause(&self) -> Option<&Failure> {
        match &self.0.role {
            Role::Effect => None,
            Role::Undo(_, cause) => Some(cause),
        }
    }

    /// Whether the step's run is being cancelled or its scope stopped. The engine never cuts an attempt short for
    /// that, but a long one may give up by itself. In an undo this is always false.
    pub fn cancel_requested(&self) -> bool {
        self.cancellable().is_some_and(|run| run.is_doomed(self.0.entry))
    }

    /// Ends when [`cancel_requested`](Self::cancel_requested) becomes true.
    pub async fn cancelled(&self) {
        match self.cancellable() {
            Some(run) => run.until_doomed(self.0.entry).await,
            None => std::future::pending().await,
        }
    }

    /// Emits an event that is recorded with this attempt's success, and dropped if the attempt fails. The run's
    /// close queues it, unless the step's scope was unwound. An undo's events are always queued.
    ///
    /// All events of one attempt together must fit in [`Limits::value_bytes`]. Outside a saga this is an error,
    /// since there is no journal to keep the event.
    pub fn emit(&self, event_type: &str, payload: &impl Serialize) -> Result<()> {
        // The effect has probably happened by now, and `?` must not deny that.
        let refuse = |problem: &dyn fmt::Display| Error::permanent(problem).unsure();
        let run = self.0.run.as_ref().ok_or_else(|| refuse(&"an action can emit events only inside a saga"))?;
        let limits = &run.env.limits;
        let payload = event_payload(event_type, payload, limits).map_err(|problem| refuse(&problem))?;
        let invalid = |problem| refuse(&format_args!("the payload of event `{event_type}` is invalid: {problem}"));
        run.check_event(event_type, &payload).map_err(invalid)?;
        let mut events = self.0.events.lock();
        let (events, bytes) = events.as_mut().ok_or_else(|| refuse(&"an attempt that is over cannot emit"))?;
        let total = *bytes + event_type.len() + payload.text().len();
        if total > limits.value_bytes {
            let limit = limits.value_bytes;
            return Err(refuse(&format_args!(
                "this attempt's events are over the limit of {limit} bytes (`value_bytes`)"
            )));
        }
        *bytes = total;
        events.push(Emitted { event_type: event_type.into(), payload });
        Ok(())
    }

    fn cancellable(&self) -> Option<&Run> {
        self.0.run.as_deref().filter(|_| self.cause().is_none())
    }
}

pub(crate) fn event_payload(event_type: &str, payload: &impl Serialize, limits: &Limits) -> Result<Json, String> {
    limits.check_name("event type", event_type)?;
    if event_type.starts_with(LIFECYCLE_PREFIX) {
        return Err(format!("event types that start with `{LIFECYCLE_PREFIX}` are the engine's own"));
    }
    // Raw JSON may nest deeper, or hold larger numbers, than routes can read.
    let encoded = Json::encode(payload, limits.value_bytes).and_then(|json| json.decode::<Readable>().map(|_| json));
    encoded.map_err(|problem| format!("the payload of event `{}` cannot be stored: {problem}", Plain(event_type)))
}

impl fmt::Debug for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt")
            .field("run_id", &self.run_id())
            .field("number", &self.number())
            .finish_non_exhaustive()
    }
}
