//! What a body tells others while it runs: messages, answers and named state.

use futures_util::future::BoxFuture;

use super::{Asked, Channel, Cx, Error, Result, Retry, Saga, State, Value};
use crate::client::{CallError, CallErrorKind, Client};
use crate::journal::{Json, Kind, RunId};
use crate::run::Run;
use crate::store::StoreError;

impl<A: Send + Sync + 'static> Cx<A> {
    /// Sends a message to a channel of this run, for another branch or a later wait. Unwinding does not take it back.
    pub fn send<T: Value>(&mut self, channel: Channel<T>, message: T) -> Result<()> {
        self.send_here(&channel, &message, false)
    }

    /// Like [`send`](Self::send), but the message is dropped unless a wait is there for it now.
    pub fn send_if_waiting<T: Value>(&mut self, channel: Channel<T>, message: T) -> Result<()> {
        self.send_here(&channel, &message, true)
    }

    /// Sends a message to another run of this tenant, exactly once. It is a step with no undo, and fails if that run
    /// does not exist or has ended.
    pub fn send_to<T: Value>(&mut self, run: RunId, channel: Channel<T>, message: T) -> BoxFuture<'_, Result<()>> {
        let (message, from) = (self.storable("message", &message), self.scope.run.clone());
        Box::pin(async move {
            let (message, address) = (message?, channel.address(&from.env.limits).map_err(Error::permanent)?);
            let send = self.step("send", async |attempt| {
                let send = async |client: Client| {
                    client.by_id(run).await?.send_stored(address.clone(), message.clone(), attempt.key()).await
                };
                from.as_client(send).await
            });
            send.retry(Retry::NEVER).await
        })
    }

    /// The id of this tenant's run that holds a key or, if none does, of the last that did. It is a step.
    pub fn find<I: Value, O: Value>(
        &mut self,
        saga: Saga<I, O>,
        key: impl Into<String>,
    ) -> BoxFuture<'_, Result<Option<RunId>>> {
        let (key, from) = (key.into(), self.scope.run.clone());
        Box::pin(async move {
            let find = async |client: Client| match client.by_key(saga, key.clone()).await {
                Err(error) if error.kind() == CallErrorKind::NotFound => Ok(None),
                found => found.map(|run| Some(run.id())),
            };
            self.step("find", |_| from.as_client(&find)).retry(Retry::NEVER).await
        })
    }

    /// Answers a request. The caller hears when the body next waits, since that is when this is committed.
    pub fn answer<Q, R: Value>(&mut self, asked: Asked<Q, R>, answer: R) -> Result<()> {
        self.scope.note(Kind::Answer, &asked.id, self.storable("answer", &answer)?).map(drop).map_err(Error::of)
    }

    /// Sets named state. Callers see it when the body next waits. Unwinding does not take it back.
    pub fn publish<T: Value>(&mut self, state: State<T>, value: T) -> Result<()> {
        self.scope.run.env.limits.check_name("state name", state.name).map_err(Error::permanent)?;
        self.scope.note(Kind::State, state.name, self.storable("state", &value)?).map(drop).map_err(Error::of)
    }

    fn send_here<T: Value>(&mut self, channel: &Channel<T>, message: &T, if_waiting: bool) -> Result<()> {
        let address = channel.address(&self.scope.run.env.limits).map_err(Error::permanent)?;
        self.scope.send(address, self.storable("message", message)?, if_waiting).map_err(Error::of)
    }

    fn storable<T: Value>(&self, what: &str, value: &T) -> Result<Json> {
        let stored = Json::round_trip(value, self.scope.run.env.limits.value_bytes);
        stored
            .map(|(stored, _)| stored)
            .map_err(|problem| Error::permanent(format_args!("the {what} cannot be stored: {problem}")))
    }
}

impl Run {
    /// Makes a call for this run's tenant. Trouble with the store or a shutdown is not the step's failure.
    async fn as_client<T, Fut: Future<Output = Result<T, CallError>>>(
        &self,
        call: impl Fn(Client) -> Fut,
    ) -> Result<T> {
        let try_call = || async {
            let worker = self.env.worker().ok_or(StoreError::Fenced)?;
            let outcome = call(Client::inside(worker, self.about.tenant.clone())).await;
            match outcome.as_ref().err().and_then(CallError::engine_trouble) {
                Some(trouble) => Err(trouble),
                None => Ok(outcome.map_err(Error::permanent)),
            }
        };
        self.or_stick(self.env.committer.persist(try_call).await).await
    }
}
