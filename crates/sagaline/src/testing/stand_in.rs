//! Stands in for steps and undos, and notes every attempt.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;

use crate::journal::Json;
use crate::run::{Job, Output, Probe, Tried};
use crate::saga::{Attempt, Error, Result};

/// Says what a step or an undo does in place of its own code. The latest that matches wins.
#[must_use = "nothing is replaced until it says what happens"]
pub struct StandIn<'a> {
    stand_ins: &'a StandIns,
    /// `None` matches all.
    name: Option<String>,
    is_undo: bool,
    times: u32,
}

#[derive(Default)]
pub(super) struct StandIns {
    rules: Mutex<Vec<Rule>>,
    /// Every attempt, and whether a rule took it.
    pub tried: Mutex<Vec<(Tried, bool)>>,
    working: AtomicUsize,
}

struct Rule {
    name: Option<String>,
    is_undo: bool,
    times_left: u32,
    was_used: bool,
    act: Act,
}

#[derive(Clone)]
enum Act {
    Instead(Arc<dyn Fn(Attempt) -> BoxFuture<'static, Result<Json>> + Send + Sync>),
    Twice,
    Hang,
}

impl StandIn<'_> {
    /// Only for the next `attempts`. After those, its own code runs.
    pub fn times(self, attempts: u32) -> Self {
        Self { times: attempts, ..self }
    }

    /// It fails with this error, and has no effect.
    pub fn fails(self, error: Error) {
        self.runs(move |_| std::future::ready(Err::<(), _>(error.clone())));
    }

    /// It gives this output, and has no effect.
    pub fn returns(self, output: impl Serialize + Clone + Send + Sync + 'static) {
        self.runs(move |_| std::future::ready(Ok(output.clone())));
    }

    /// It calls `code`. An output need only be stored like the step's own.
    pub fn runs<T: Serialize, Fut>(self, code: impl Fn(Attempt) -> Fut + Send + Sync + 'static)
    where
        Fut: Future<Output = Result<T>> + Send + 'static,
    {
        self.add(Act::Instead(Arc::new(move |attempt| {
            let output = code(attempt);
            Box::pin(async { Ok(Json::encode(&output.await?, usize::MAX)?) })
        })));
    }

    /// Its own code runs twice with one key, as it does when a crash loses its result.
    pub fn runs_twice(self) {
        self.add(Act::Twice);
    }

    /// It never answers, and lets the clock run on to its timeout.
    pub fn hangs(self) {
        self.add(Act::Hang);
    }

    fn add(self, act: Act) {
        let Self { stand_ins, name, is_undo, times } = self;
        stand_ins.rules.lock().push(Rule { name, is_undo, times_left: times, was_used: false, act });
    }
}

impl StandIns {
    pub fn of(&self, name: Option<&str>, is_undo: bool) -> StandIn<'_> {
        StandIn { stand_ins: self, name: name.map(str::to_owned), is_undo, times: u32::MAX }
    }

    pub fn clear(&self) {
        self.rules.lock().clear();
    }

    pub fn is_any_working(&self) -> bool {
        self.working.load(SeqCst) > 0
    }

    /// The names that matched nothing.
    pub fn unused(&self) -> Vec<String> {
        self.rules.lock().iter().filter(|rule| !rule.was_used).filter_map(|rule| rule.name.clone()).collect()
    }

    fn take_act(&self, tried: &Tried) -> Option<Act> {
        let names = [&*tried.name, &tried.path, &tried.full_name()];
        let mut rules = self.rules.lock();
        let rule = rules.iter_mut().rfind(|rule| {
            rule.is_undo == tried.is_undo
                && rule.times_left > 0
                && rule.name.as_deref().is_none_or(|name| names.contains(&name))
        })?;
        (rule.times_left, rule.was_used) = (rule.times_left - 1, true);
        Some(rule.act.clone())
    }
}

impl Tried {
    pub(super) fn full_name(&self) -> String {
        format!("{}: {}", self.saga, self.path)
    }
}

impl Probe for StandIns {
    fn attempt<'a>(&'a self, tried: Tried, job: &'a mut Job<'_>, attempt: Attempt) -> BoxFuture<'a, Result<Output>> {
        let act = self.take_act(&tried);
        self.tried.lock().push((tried, act.is_some()));
        Box::pin(async move {
            let _working = (!matches!(act, Some(Act::Hang))).then(|| Working::new(&self.working));
            match act {
                None => (job.work)(attempt).await,
                Some(Act::Twice) => {
                    let _lost = (job.work)(attempt.twin()).await;
                    (job.work)(attempt).await
                }
                Some(Act::Instead(code)) => (job.decode)(code(attempt).await?)
                    .map_err(|problem| Error::permanent(format_args!("its stand-in gave another type: {problem}"))),
                Some(Act::Hang) => std::future::pending().await,
            }
        })
    }
}

struct Working<'a>(&'a AtomicUsize);

impl<'a> Working<'a> {
    fn new(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
