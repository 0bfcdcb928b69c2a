use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::step::{Rules, rule_setters};
use super::{Attempt, Cx, Result, Retry, Step, Value};
use crate::journal::Failure;

type Effect<A, I, T> = dyn Fn(Arc<A>, I, Attempt) -> BoxFuture<'static, Result<T>> + Send + Sync;

/// An effect that is bound to its undo where it is defined, so that no saga can forget the undo.
///
/// ```
/// # use sagaline::{Action, Cx, Result};
/// # use std::sync::Arc;
/// # struct App;
/// # impl App {
/// #     async fn hold(&self, _: &str, _: &str) -> Result<u32> { Ok(7) }
/// #     async fn release(&self, _: u32) -> Result<()> { Ok(()) }
/// # }
/// fn hold_seat() -> Action<App, String, u32> {
///     Action::new("hold seat", |app: Arc<App>, seat: String, attempt| async move { app.hold(&seat, attempt.key()).await })
///         .undo(|app, hold, _| async move { app.release(hold).await })
/// }
///
/// async fn book(mut cx: Cx<App>, seat: String) -> Result<u32> {
///     cx.act(&hold_seat(), seat).await
/// }
///
/// # #[tokio::main] async fn main() {
/// // Outside a saga it is a plain call.
/// assert_eq!(hold_seat().call(Arc::new(App), "12A".into()).await.unwrap(), 7);
/// # }
/// ```
#[must_use]
pub struct Action<A, I, T> {
    name: Arc<str>,
    effect: Arc<Effect<A, I, T>>,
    rules: Rules<A, T>,
}

impl<A: Send + Sync + 'static, I, T: Value> Action<A, I, T> {
    /// `name` is the name of its steps.
    pub fn new<F, Fut>(name: impl AsRef<str>, effect: F) -> Self
    where
        F: Fn(Arc<A>, I, Attempt) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T>> + Send + 'static,
    {
        let effect: Arc<Effect<A, I, T>> = Arc::new(move |app, input, attempt| Box::pin(effect(app, input, attempt)));
        Self { name: name.as_ref().into(), effect, rules: Rules::default() }
    }

    rule_setters!();

    /// Calls the effect once, with a new key. Nothing is recorded, retried, timed out or undone.
    pub async fn call(&self, app: Arc<A>, input: I) -> Result<T, Failure> {
        (self.effect)(app, input, Attempt::outside_a_run()).await.map_err(super::Error::into_failure)
    }
}

impl<A, I, T> Clone for Action<A, I, T> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), effect: self.effect.clone(), rules: self.rules.clone() }
    }
}

impl<A: Send + Sync + 'static> Cx<A> {
    /// Makes a step of an action, with the action's undos and policies. Each attempt gets a clone of `input`.
    pub fn act<'a, I, T>(&'a mut self, action: &Action<A, I, T>, input: I) -> Step<'a, A, T>
    where
        I: Clone + Send + 'static,
        T: Value,
    {
        let (app, effect) = (self.app(), action.effect.clone());
        let mut step = Step::new(self, &action.name, move |attempt| effect(app.clone(), input.clone(), attempt));
        step.rules = action.rules.clone();
        step
    }
}
