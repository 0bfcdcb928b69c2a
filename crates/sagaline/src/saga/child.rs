use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::step::{Rules, decode, undo_setters};
use super::{Admitted, Attempt, Cx, Error, Result, Retry, Saga, Value};
use crate::journal::RunId;

/// A saga to be started as a run of its own, with its parent's tenant, actor and metadata, on any worker that
/// knows it. Awaiting this starts it and waits for its output, while the parent parks.
///
/// If the parent's scope unwinds first, the child is cancelled, and is waited for. A child that ends `failed` makes
/// its parent fail too. If its saga derives a key, and another run holds that, this is an error.
#[must_use = "a child is not started until it is awaited or detached"]
pub struct Child<'c, A, T> {
    cx: &'c mut Cx<A>,
    saga: &'static str,
    input: Result<Admitted>,
    rules: Rules<A, T>,
}

impl<A: Send + Sync + 'static> Cx<A> {
    /// Describes a child run.
    pub fn child<I: Value, O: Value>(&mut self, saga: Saga<I, O>, input: I) -> Child<'_, A, O> {
        Child { input: self.admit(saga, &input), cx: self, saga: saga.name, rules: Rules::default() }
    }
}

impl<'c, A: Send + Sync + 'static, T: Value> Child<'c, A, T> {
    undo_setters!();

    /// Starts the child and gives its id. The parent neither waits for it nor cancels it, so it cannot have an
    /// undo. If its saga derives a key that a run with the same input holds, that run's id is given.
    pub fn detach(self) -> BoxFuture<'c, Result<RunId>> {
        if self.rules.undo.is_some() {
            let problem = format!("the child `{}` is detached, so its undo could never run", self.saga);
            return Box::pin(async { Err(Error::permanent(problem)) });
        }
        self.start(true)
    }

    fn start<Output: Value>(self, detached: bool) -> BoxFuture<'c, Result<Output>> {
        let Self { cx, saga, input, rules } = self;
        let retries = rules.retries.or(*cx.retries);
        let undo = rules.into_code(&cx.app, retries);
        Box::pin(async move {
            Ok(cx.scope.child(saga, input?, detached, undo, decode::<Output>).await.map_err(Error::of)?.typed())
        })
    }
}

impl<'c, A: Send + Sync + 'static, T: Value> IntoFuture for Child<'c, A, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'c, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        self.start(false)
    }
}
