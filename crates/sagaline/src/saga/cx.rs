use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use serde::Serialize;
use uuid::Uuid;

use super::attempt::event_payload;
use super::{Admitted, Attempt, Error, Rejected, Result, Retries, Saga, Step, Value};
use crate::journal::{Failure, Json, Kind, RunId, Timestamp};
use crate::run::Scope;

/// What a body does everything durable with. Its verbs take `&mut self`, so only one is under way at a time.
///
/// A body is run again from its start to resume a run, and then each verb gives what it gave before. So between
/// verbs a body must only compute: effects, clocks and randomness go through `Cx`.
pub struct Cx<A> {
    pub(super) scope: Scope,
    pub(super) app: Arc<A>,
    pub(super) retries: Arc<Retries>,
}

impl<A: Send + Sync + 'static> Cx<A> {
    pub(super) fn new(scope: Scope, app: Arc<A>, retries: Arc<Retries>) -> Self {
        Self { scope, app, retries }
    }

    /// What the engine was built with.
    pub fn app(&self) -> Arc<A> {
        self.app.clone()
    }

    /// This run's id.
    pub fn run_id(&self) -> RunId {
        self.scope.run.id
    }

    /// Whose run this is.
    pub fn tenant(&self) -> &str {
        &self.scope.run.about.tenant
    }

    /// Who asked for this run.
    pub fn actor(&self) -> Option<&str> {
        self.scope.run.about.actor.as_deref()
    }

    /// The labels that the caller gave this run.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.scope.run.about.metadata
    }

    /// One effect. `effect` is called for each attempt, and may borrow from the body.
    ///
    /// Once its result is recorded it never runs again. Until then it may, so give [`Attempt::key`] to whatever
    /// it calls. A name may be used again, as in a loop; each use has its own key.
    pub fn step<'a, T, F, Fut>(&'a mut self, name: impl AsRef<str>, effect: F) -> Step<'a, A, T>
    where
        T: Value,
        F: FnMut(Attempt) -> Fut + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        Step::new(self, name.as_ref(), effect)
    }

    /// Waits at least this long, counted from the first execution. A long wait parks the run.
    pub async fn sleep(&mut self, name: impl AsRef<str>, duration: Duration) -> Result<()> {
        let until = Timestamp::deadline(self.scope.run.env.host.now(), duration);
        self.scope.sleep(name.as_ref(), until).await.map_err(Error::of)
    }

    /// Waits until this time, which may have passed.
    pub async fn sleep_until(&mut self, name: impl AsRef<str>, time: SystemTime) -> Result<()> {
        self.scope.sleep(name.as_ref(), Timestamp::deadline(time, Duration::ZERO)).await.map_err(Error::of)
    }

    /// The time at which the first execution got here, in whole milliseconds.
    pub fn now(&mut self) -> SystemTime {
        self.recorded(Kind::Now, self.scope.run.env.now()).into()
    }

    /// A random UUID, the same on every replay.
    pub fn uuid(&mut self) -> Uuid {
        let random = self.scope.run.env.host.random().to_le_bytes();
        self.recorded(Kind::Uuid, uuid::Builder::from_random_bytes(random).into_uuid())
    }

    /// Random bits, the same on every replay. For many values, seed a generator with them.
    pub fn random(&mut self) -> u64 {
        self.recorded(Kind::Random, self.scope.run.env.host.random() as u64)
    }

    fn recorded<T: Value>(&mut self, kind: Kind, fresh: T) -> T {
        let word = kind.word();
        let Some(stored) = self.scope.note(kind, word, Json::of(&fresh)).ok().filter(|stored| !stored.is_null()) else {
            return fresh;
        };
        stored.decode().unwrap_or_else(|problem| {
            self.scope
                .mark_stuck(format!("its recorded `{word}` is damaged: {problem}; restore it, then resume the run"));
            fresh
        })
    }

    /// Emits an event. The run's close publishes it, unless this scope is unwound.
    pub fn emit(&mut self, event_type: impl AsRef<str>, payload: &impl Serialize) -> Result<()> {
        self.emit_as(Kind::Emit, event_type.as_ref(), payload)
    }

    /// Publishes an event once, with the run's next write. Nothing takes it back, so use it for progress and not for
    /// facts that an undo would make untrue.
    pub fn emit_now(&mut self, event_type: impl AsRef<str>, payload: &impl Serialize) -> Result<()> {
        self.emit_as(Kind::EmitNow, event_type.as_ref(), payload)
    }

    fn emit_as(&mut self, kind: Kind, event_type: &str, payload: &impl Serialize) -> Result<()> {
        let payload = event_payload(event_type, payload, &self.scope.run.env.limits).map_err(Error::permanent)?;
        self.scope.emit(kind, event_type, payload).map_err(Error::of)
    }

    /// Lets code change under live runs. It gives 0 to a run that got past this point before the call was added.
    /// Any other run gets the `newest` of the time when it first got here, wherever it asks about `change`.
    ///
    /// ```
    /// # use sagaline::{Cx, Result};
    /// # async fn body(mut cx: Cx<()>) -> Result<()> {
    /// if cx.version("fraud check", 1)? >= 1 {
    ///     cx.step("screen", |_| async { Ok(()) }).await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub fn version(&mut self, change: impl AsRef<str>, newest: u32) -> Result<u32> {
        self.scope.version(change.as_ref(), Some(newest)).map_err(Error::of)
    }

    /// Stands in for [`version`](Self::version) once only the newest code is left. It passes over the marker in
    /// runs that have one and records none, so it can go when those have ended.
    pub fn retire_version(&mut self, change: impl AsRef<str>) -> Result<()> {
        self.scope.version(change.as_ref(), None).map(drop).map_err(Error::of)
    }

    /// Runs `body` as a scope. If it fails, its steps are undone before this returns, and the caller may go on.
    /// If it succeeds, they are undone only if the caller's scope unwinds.
    pub fn scope<'a, T, F, Fut>(&'a mut self, name: impl AsRef<str>, body: F) -> BoxFuture<'a, Result<T>>
    where
        T: Send + 'a,
        F: FnOnce(Cx<A>) -> Fut + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        let (name, body) = (name.as_ref().to_owned(), self.inner(body));
        Box::pin(async move { self.scope.nest(&name, body).await.map_err(Error::of) })
    }

    /// Like [`scope`](Self::scope), but it first waits until no other branch of this run is inside a lock of this
    /// name. The lock is held across steps, waits and restarts, and is given out in the order that it was asked for.
    pub fn lock<'a, T, F, Fut>(&'a mut self, name: impl AsRef<str>, body: F) -> BoxFuture<'a, Result<T>>
    where
        T: Send + 'a,
        F: FnOnce(Cx<A>) -> Fut + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        let (name, body) = (name.as_ref().to_owned(), self.inner(body));
        Box::pin(async move { self.scope.lock(&name, body).await.map_err(Error::of) })
    }

    /// Why this scope is being stopped, if it is: the run was cancelled, a sibling failed, or it lost a race.
    /// No verb would succeed then. The answer is the same on every replay.
    pub fn stopping(&mut self) -> Option<Failure> {
        self.scope.note(Kind::Stopping, "stopping", Json::default()).err()
    }

    /// Runs a registered saga inside this run, as a [`scope`](Self::scope) with the saga's name, checks and
    /// policies.
    pub fn call<I: Value, O: Value>(&mut self, saga: Saga<I, O>, input: I) -> BoxFuture<'_, Result<O>> {
        let (admitted, name) = (self.admit(saga, &input), saga.name);
        Box::pin(async move {
            let (input, sagas) = (admitted?.input, &self.scope.run.env.sagas);
            let output = self.scope.nest(name, |scope| sagas.body(name, scope, input)).await.map_err(Error::of)?;
            output.decode().map_err(Error::permanent)
        })
    }

    pub(super) fn admit<I: Value, O: Value>(&self, saga: Saga<I, O>, input: &I) -> Result<Admitted> {
        let (env, name) = (&self.scope.run.env, saga.name);
        env.sagas.admit(saga, input, &env.limits).map_err(|rejected| match rejected {
            Rejected::Invalid(problem) => Error::permanent(format_args!("the input of `{name}` is invalid: {problem}")),
            Rejected::Unknown | Rejected::OtherTypes => {
                let reason = format!("`{name}` is registered with other types; deploy a fix");
                self.scope.mark_stuck(reason.clone());
                Error::permanent(reason)
            }
        })
    }

    /// Gives a body of the user's a `Cx` for a scope inside this one.
    fn inner<'a, T, F, Fut>(
        &self,
        body: F,
    ) -> impl FnOnce(Scope) -> BoxFuture<'a, Result<T, Failure>> + use<'a, A, T, F, Fut>
    where
        F: FnOnce(Cx<A>) -> Fut + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        let (app, retries) = (self.app(), self.retries.clone());
        move |scope| Cx::new(scope, app, retries).run(body)
    }

    /// None of `body` runs before the future is polled, where a panic is caught.
    pub(super) fn run<'a, T, Fut>(self, body: impl FnOnce(Self) -> Fut + Send + 'a) -> BoxFuture<'a, Result<T, Failure>>
    where
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        let limit_bytes = self.scope.run.env.limits.value_bytes;
        Box::pin(async move { body(self).await.map_err(|error| error.into_recorded(limit_bytes).0) })
    }
}
