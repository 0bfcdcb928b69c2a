use std::future::IntoFuture;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Attempt, Cx, Error, Result, Retries, Retry, Value};
use crate::journal::{Failure, Invalid, Json};
use crate::run::{Job, Output, UndoCode, UndoFn, Work};

/// A step that has not started. Awaiting it starts it.
#[must_use = "a step does nothing until it is awaited"]
pub struct Step<'a, A, T> {
    cx: &'a mut Cx<A>,
    name: String,
    work: Work<'a>,
    pub(super) rules: Rules<A, T>,
}

/// A step's undos and policies, which an action can carry too.
pub(super) struct Rules<A, T> {
    pub retries: Retries,
    pub timeout: Option<Duration>,
    pub undo_timeout: Option<Duration>,
    pub undo: Option<Undo<A>>,
    pub undo_unsure: Option<Undo<A>>,
    output: PhantomData<fn(T)>,
}

type Undo<A> = Arc<dyn Fn(Arc<A>, &Json, Attempt) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// The builder methods that steps, actions and children share.
macro_rules! undo_setters {
    () => {
        /// Undoes the step if its scope unwinds. It outlives the body, so it cannot borrow from it, and is handed
        /// the app, the step's output and its own attempt. Like a step, it may run more than once with one key.
        pub fn undo<F, Fut>(mut self, undo: F) -> Self
        where
            F: Fn(Arc<A>, T, Attempt) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<()>> + Send + 'static,
        {
            self.rules.undo = Some($crate::saga::step::erase(undo));
            self
        }

        /// The policy of its undos, in place of the saga's, the engine's or [`Retry::UNDO`].
        pub fn undo_retry(mut self, retry: Retry) -> Self {
            self.rules.retries.undo = Some(retry);
            self
        }

        /// Drops an attempt of an undo that takes longer.
        pub fn undo_timeout(mut self, timeout: Duration) -> Self {
            self.rules.undo_timeout = Some(timeout);
            self
        }
    };
}
pub(super) use undo_setters;

/// Those that steps and actions share.
macro_rules! rule_setters {
    () => {
        $crate::saga::step::undo_setters!();

        /// Cleans up after a step that failed for good, before the body hears of the failure. There is no output
        /// then, so it is handed the step's key. It must succeed when there is nothing to clean up.
        ///
        /// Without it, a step that has an [`undo`](Self::undo) and ends in doubt makes the run `failed`.
        pub fn undo_unsure<F, Fut>(mut self, undo: F) -> Self
        where
            F: Fn(Arc<A>, String, Attempt) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<()>> + Send + 'static,
        {
            self.rules.undo_unsure = Some($crate::saga::step::erase(undo));
            self
        }

        /// Replaces the saga's or the engine's policy. With none of the three, a step is tried once.
        pub fn retry(mut self, retry: Retry) -> Self {
            self.rules.retries.step = Some(retry);
            self
        }

        /// Drops an attempt that takes longer, which leaves the step in doubt until another succeeds.
        pub fn timeout(mut self, timeout: Duration) -> Self {
            self.rules.timeout = Some(timeout);
            self
        }
    };
}
pub(super) use rule_setters;

impl<'a, A: Send + Sync + 'static, T: Value> Step<'a, A, T> {
    pub(super) fn new<Fut>(cx: &'a mut Cx<A>, name: &str, mut effect: impl FnMut(Attempt) -> Fut + Send + 'a) -> Self
    where
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        let limit_bytes = cx.scope.run.env.limits.value_bytes;
        let work = move |attempt| effect(attempt).map(move |output| storable(output?, limit_bytes)).boxed();
        Self { cx, name: name.to_owned(), work: Box::new(work), rules: Rules::default() }
    }

    rule_setters!();
}

impl<'a, A: Send + Sync + 'static, T: Value> IntoFuture for Step<'a, A, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'a, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { cx, name, work, rules } = self;
        let retries = rules.retries.or(*cx.retries);
        let retry = retries.step.unwrap_or(Retry::NEVER);
        let mut job = Job { work, retry, timeout: rules.timeout, decode: decode::<T> };
        let undo = rules.into_code(&cx.app, retries);
        Box::pin(async move { Ok(cx.scope.step(&name, &mut job, undo).await.map_err(Error::of)?.typed()) })
    }
}

fn storable<T: Value>(output: T, limit_bytes: usize) -> Result<Output> {
    match Json::round_trip(&output, limit_bytes) {
        Ok((stored, decoded)) => Ok(Output { stored, decoded: Box::new(decoded) }),
        // The effect has happened, and no undo can be given its output.
        Err(problem) => {
            Err(Error::of(Failure::permanent(format_args!("its output cannot be stored: {problem}")).in_doubt()))
        }
    }
}

pub(super) fn decode<T: Value>(stored: Json) -> Result<Output, Invalid> {
    Ok(Output { decoded: Box::new(stored.decode::<T>()?), stored })
}

pub(super) fn erase<A, Given: Value, Fut>(
    undo: impl Fn(Arc<A>, Given, Attempt) -> Fut + Send + Sync + 'static,
) -> Undo<A>
where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    Arc::new(move |app, given, attempt| match given.decode() {
        Ok(given) => Box::pin(undo(app, given, attempt)),
        Err(problem) => Box::pin(std::future::ready(Err(Error::permanent(problem)))),
    })
}

impl<A: Send + Sync + 'static, T> Rules<A, T> {
    pub fn into_code(self, app: &Arc<A>, retries: Retries) -> Option<Arc<UndoCode>> {
        let bind = |undo: Undo<A>| -> UndoFn {
            let app = app.clone();
            Arc::new(move |given, attempt| undo(app.clone(), given, attempt))
        };
        (self.undo.is_some() || self.undo_unsure.is_some()).then(|| {
            let (undo, undo_unsure) = (self.undo.map(bind), self.undo_unsure.map(bind));
            Arc::new(UndoCode {
                undo,
                undo_unsure,
                retry: retries.undo.unwrap_or(Retry::UNDO),
                timeout: self.undo_timeout,
            })
        })
    }
}

impl<A, T> Default for Rules<A, T> {
    fn default() -> Self {
        Self {
            retries: Retries::NONE,
            timeout: None,
            undo_timeout: None,
            undo: None,
            undo_unsure: None,
            output: PhantomData,
        }
    }
}

impl<A, T> Clone for Rules<A, T> {
    fn clone(&self) -> Self {
        Self { undo: self.undo.clone(), undo_unsure: self.undo_unsure.clone(), ..*self }
    }
}
