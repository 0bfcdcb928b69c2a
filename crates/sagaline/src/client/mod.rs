//! What callers use: starting runs, finding them and acting on them.

mod error;
mod export;
mod handle;
mod inbox;
mod messages;
mod operate;
mod publish;
mod published;
mod round;
mod start;
mod submit;
mod trail;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

pub use error::{CallError, CallErrorKind};
pub(crate) use export::Exported;
pub use handle::RunHandle;
pub use messages::{AskCall, SendCall};
pub use publish::PublishCall;
pub use round::RoundHandle;
pub use start::{RunCall, StartCall};
pub use submit::Submitted;
pub use trail::{ForkSummary, Happened, Trail, TrailEntry};

use crate::journal::{Json, Plain, RunId};
use crate::saga::{Saga, Value};
use crate::store::{DEFAULT_TENANT, Filter, Guard, Page, Reply, RunInfo, Write};
use crate::worker::Worker;
use start::Request;

const LONGEST_PAGE: usize = 1_000;
/// How many starts of a batch are in the committer's hands at once.
const STARTS_IN_FLIGHT: usize = 8_192;

/// Starts and finds runs. An [`Engine`](crate::Engine) is one, and [`Engine::tenant`](crate::Engine::tenant) gives
/// one that is confined to a tenant.
#[derive(Clone)]
pub struct Client {
    worker: Arc<Worker>,
    /// A client that the engine makes for itself has none.
    _lifeline: Option<Arc<Lifeline>>,
    caller: Arc<Caller>,
}

/// On whose behalf a client acts.
#[derive(Clone, Default)]
struct Caller {
    /// `None` sees every tenant.
    tenant: Option<String>,
    actor: Option<String>,
    metadata: BTreeMap<String, String>,
    /// For a call that the engine makes on behalf of a submission or a schedule.
    guard: Option<Guard>,
}

/// The worker's own tasks do not hold this, so it ends with the user's last handle.
struct Lifeline(Arc<Worker>);

impl Drop for Lifeline {
    fn drop(&mut self) {
        self.0.request_stop();
    }
}

impl Client {
    pub(crate) fn new(worker: Arc<Worker>) -> Self {
        Self { _lifeline: Some(Arc::new(Lifeline(worker.clone()))), worker, caller: Arc::default() }
    }

    pub(crate) fn inside(worker: Arc<Worker>, tenant: String) -> Self {
        Self { worker, _lifeline: None, caller: Arc::new(Caller { tenant: Some(tenant), ..Caller::default() }) }
    }

    pub(crate) fn guarded_by(&self, guard: Guard) -> Self {
        self.with(|caller| caller.guard = Some(guard))
    }

    pub(crate) fn worker(&self) -> &Arc<Worker> {
        &self.worker
    }

    pub(crate) fn scoped_to(&self, tenant: String) -> Self {
        self.with(|caller| caller.tenant = Some(tenant))
    }

    /// A client whose runs name this actor.
    #[must_use]
    pub fn actor(&self, actor: impl Into<String>) -> Self {
        self.with(|caller| caller.actor = Some(actor.into()))
    }

    /// A client whose runs have this label too.
    #[must_use]
    pub fn metadata(&self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|caller| drop(caller.metadata.insert(name.into(), value.into())))
    }

    /// Executes a run here and now, and gives its output. Dropping the future does not stop the run.
    pub fn run<I: Value, O: Value>(&self, saga: Saga<I, O>, input: I) -> RunCall<O> {
        RunCall::new(self.request(saga, &input))
    }

    /// Queues a run for any worker that knows the saga, and gives its handle once that is durable.
    pub fn start<I: Value, O: Value>(&self, saga: Saga<I, O>, input: I) -> StartCall<O> {
        StartCall::new(self.request(saga, &input))
    }

    /// Like [`start`](Self::start), from JSON text. The saga must be registered, so that the input can be checked.
    pub fn start_json(&self, saga: &str, input: &str) -> StartCall<Json> {
        let env = &self.worker().env;
        StartCall::new(Request::new(self, saga, env.sagas.admit_text(saga, input, &env.limits)))
    }

    /// Makes many starts in a few commits. Each succeeds or fails by itself, and the results keep their order.
    pub async fn start_batch<O: Value>(
        &self,
        starts: impl IntoIterator<Item = StartCall<O>>,
    ) -> Vec<Result<RunHandle<O>, CallError>> {
        let starts: Vec<_> = starts.into_iter().map(IntoFuture::into_future).collect();
        stream::iter(starts).buffered(STARTS_IN_FLIGHT).collect().await
    }

    /// The handle of the run with this id. [`Json::decode`] gives its output a type.
    pub async fn by_id(&self, id: RunId) -> Result<RunHandle<Json>, CallError> {
        self.info(id).await.map(|_| RunHandle::new(self.clone(), id))
    }

    /// The handle of the run that holds this key or, if none does, of the last that did. An engine looks in the
    /// tenant `default`, and a scoped client in its own.
    pub async fn by_key<I, O>(&self, saga: Saga<I, O>, key: impl Into<String>) -> Result<RunHandle<O>, CallError> {
        Ok(RunHandle::new(self.clone(), self.find_by_key(saga.name(), key.into()).await?))
    }

    async fn find_by_key(&self, saga: &str, key: String) -> Result<RunId, CallError> {
        let tenant = self.caller.tenant.as_deref().unwrap_or(DEFAULT_TENANT);
        self.worker().env.limits.check_name("key", &key).map_err(CallError::invalid)?;
        let (name, wanted) = (Some(saga.to_owned()), Some(key.clone()));
        let filter = Filter { saga: name, tenant: Some(tenant.to_owned()), key: wanted, limit: 1, ..Filter::default() };
        // No run can take a key while another holds it, so the holder is the newest.
        let newest = self.list(filter).await?.runs.pop().ok_or_else(|| {
            let problem =
                format!("no run of `{}` in tenant `{}` has the key `{}`", Plain(saga), Plain(tenant), Plain(&key));
            CallError::new(CallErrorKind::NotFound, problem)
        })?;
        Ok(newest.id)
    }

    /// One page of the runs that match, newest first.
    pub async fn list(&self, mut filter: Filter) -> Result<Page, CallError> {
        if !(1..=LONGEST_PAGE).contains(&filter.limit) {
            return Err(CallError::invalid(format!("a page holds 1 to {LONGEST_PAGE} runs, not {}", filter.limit)));
        }
        if let Some(own) = &self.caller.tenant
            && filter.tenant.get_or_insert_with(|| own.clone()) != own
        {
            return Ok(Page::default());
        }
        Ok(self.worker().env.store.list(filter).await?)
    }

    fn with(&self, change: impl FnOnce(&mut Caller)) -> Self {
        let mut client = self.clone();
        change(Arc::make_mut(&mut client.caller));
        client
    }

    fn request<I: Value, O: Value>(&self, saga: Saga<I, O>, input: &I) -> Request {
        let env = &self.worker().env;
        Request::new(self, saga.name(), env.sagas.admit(saga, input, &env.limits))
    }

    /// Another tenant's run looks like one that does not exist.
    async fn info(&self, id: RunId) -> Result<RunInfo, CallError> {
        let is_visible = |run: &RunInfo| self.caller.tenant.as_ref().is_none_or(|own| *own == run.tenant);
        self.worker().env.store.runs(vec![id]).await?.pop().filter(is_visible).ok_or_else(|| CallError::not_found(id))
    }

    pub(crate) async fn write(&self, write: Write) -> Result<Reply, CallError> {
        let write = match &self.caller.guard {
            Some(guard) => Write::Guarded(guard.clone(), Some(Box::new(write))),
            None => write,
        };
        Ok(self.worker().env.committer.write(write).await?)
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("tenant", &self.caller.tenant).finish_non_exhaustive()
    }
}
