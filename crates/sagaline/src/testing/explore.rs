//! Tries every fault at every point of a run, and then every further fault at every later point.

use std::collections::VecDeque;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures_util::future::{LocalBoxFuture, join};

use super::fault::{Kind, Moment};
use super::{Fault, Test};
use crate::client::{CallErrorKind, RunHandle, Trail};
use crate::engine::Builder;
use crate::journal::{Failure, Json, Status};
use crate::saga::{Saga, Value};
use crate::store::Filter;

/// Runs `saga` again and again on a fresh app, with a failure at every step and undo, a crash before and after every
/// commit, a cancel at every point, every effect done twice, and pairs of these.
///
/// After each case `invariant` gets the app and the run's ending, and panics or asserts if they do not agree. A run
/// that ends `failed` is first repaired, with the faults taken back, so the invariant can expect that nothing stands
/// unless the run completed. A run that is stuck or would wait for ever fails its case too.
pub fn explore<'a, A, I: Value, O: Value>(
    saga: Saga<I, O>,
    input: I,
    fresh: impl Fn() -> Builder<A> + 'a,
    invariant: impl Fn(&A, Status) + 'a,
) -> Explore<'a, A> {
    Explore {
        saga: saga.name(),
        input: Json::encode(&input, usize::MAX).unwrap_or_else(|problem| panic!("the input is invalid: {problem}")),
        fresh: Box::new(fresh),
        invariant: Box::new(invariant),
        caller: Box::new(|_| Box::pin(async {})),
        first: Vec::new(),
        faults: 2,
        most_cases: 10_000,
    }
}

/// An exploration that has not begun. Awaiting it gives what it found, or the smallest case that fails.
#[must_use = "nothing is explored until this is awaited"]
pub struct Explore<'a, A> {
    saga: &'static str,
    input: Json,
    fresh: Box<dyn Fn() -> Builder<A> + 'a>,
    invariant: Invariant<'a, A>,
    caller: Box<dyn Fn(RunHandle<Json>) -> LocalBoxFuture<'a, ()> + 'a>,
    first: Vec<Fault>,
    faults: usize,
    most_cases: usize,
}

type Invariant<'a, A> = Box<dyn Fn(&A, Status) + 'a>;

/// An exploration in which every case held.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explored {
    /// How many cases were run.
    pub cases: usize,
    /// How many ended `failed` with something that no repair undoes, such as a step in doubt that has no
    /// `undo_unsure`. A person would have to look at those, so the invariant was not asked.
    pub beyond_repair: usize,
    /// Whether [`Explore::most_cases`] left some out.
    pub is_cut_short: bool,
}

/// The case with the fewest faults that fails. `Debug` and `Display` both show it as text.
#[non_exhaustive]
pub struct FailingCase {
    /// How many cases were run, this one included.
    pub cases: usize,
    /// Give these to [`Explore::only`] to run it alone.
    pub faults: Vec<Fault>,
    /// What the invariant said, or why the run did not end.
    pub problem: String,
    /// The run.
    pub trail: Trail,
}

impl<'a, A: Send + Sync + 'static> Explore<'a, A> {
    /// What callers do while the run goes on, such as sending it messages. In some cases the run has ended by then.
    pub fn with<Fut: Future + 'a>(self, caller: impl Fn(RunHandle<Json>) -> Fut + 'a) -> Self {
        Self { caller: Box::new(move |run| Box::pin(futures_util::FutureExt::map(caller(run), drop))), ..self }
    }

    /// How many faults one case may have. It is 2 by default, since it takes one to reach the undos.
    pub fn faults(self, faults: usize) -> Self {
        Self { faults, ..self }
    }

    /// Stops after this many cases, those with fewer faults first. It is 10,000 by default.
    pub fn most_cases(self, most_cases: usize) -> Self {
        Self { most_cases, ..self }
    }

    /// Runs one case alone.
    pub fn only(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { first: faults.into_iter().collect(), faults: 0, ..self }
    }

    async fn run_all(self) -> Result<Explored, Box<FailingCase>> {
        let (mut explored, mut cases) = (Explored::default(), VecDeque::from([self.first.clone()]));
        while let Some(faults) = cases.pop_front() {
            explored.cases += 1;
            let test = Test::open((self.fresh)()).await;
            test.supervisor.plan.lock().patience = Duration::ZERO;
            faults.iter().for_each(|fault| test.inject(fault.clone()));
            let run = test.start_json(self.saga, self.input.text()).await.unwrap_or_else(|error| panic!("{error}"));
            let ((), ended) = join((self.caller)(run.clone()), end_all(&test, &run)).await;
            if faults.len() < self.faults {
                let further = further_faults(&test, faults.last());
                let room = self.most_cases.saturating_sub(explored.cases + cases.len());
                explored.is_cut_short |= further.len() > room;
                cases.extend(further.into_iter().take(room).map(|fault| [&faults[..], &[fault]].concat()));
            }
            let unused = test.unused();
            test.heal();
            let problem = match ended {
                Err(problem) => problem,
                Ok(_) if !unused.is_empty() => format!("{unused:?} never came up; does the saga act alike each time?"),
                Ok(_) if !repair_all(&test).await => {
                    explored.beyond_repair += 1;
                    continue;
                }
                Ok(status) => match catch_unwind(AssertUnwindSafe(|| (self.invariant)(test.app(), status))) {
                    Ok(()) => continue,
                    Err(panic) => format!("the invariant {}", Failure::panicked(&*panic).message),
                },
            };
            let trail = run.trail().await.expect("a store in memory can be read");
            return Err(Box::new(FailingCase { cases: explored.cases, faults, problem, trail }));
        }
        Ok(explored)
    }
}

impl<'a, A: Send + Sync + 'static> IntoFuture for Explore<'a, A> {
    type Output = Result<Explored, Box<FailingCase>>;
    type IntoFuture = LocalBoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run_all())
    }
}

/// Waits for the run, and then for any that it has left behind.
async fn end_all<A>(test: &Test<A>, run: &RunHandle<Json>) -> Result<Status, String> {
    let end = async |run: &RunHandle<Json>| match run.result().await {
        Ok(_) => Ok(Status::Completed),
        Err(error) => error.status().filter(|_| error.kind() == CallErrorKind::Ended).ok_or_else(|| error.to_string()),
    };
    let status = end(run).await?;
    while let Some(other) = runs(test, Status::ALL.into_iter().filter(|status| !status.is_ended())).await.pop() {
        end(&other).await?;
    }
    Ok(status)
}

/// Says whether nothing stands now. A parent that failed only for its child is whole once that is.
async fn repair_all<A>(test: &Test<A>) -> bool {
    let mut is_whole = true;
    for run in runs(test, [Status::Failed]).await {
        if run.repair().await.is_err() {
            let trail = run.trail().await.expect("a store in memory can be read");
            let is_child =
                |step: &str| trail.entries.iter().any(|entry| entry.child.is_some() && entry.path.join(" / ") == step);
            is_whole &= trail.standing.iter().all(|left| left.in_doubt && is_child(&left.step));
        }
    }
    is_whole
}

async fn runs<A>(test: &Test<A>, statuses: impl IntoIterator<Item = Status>) -> Vec<RunHandle<Json>> {
    let filter = Filter { statuses: statuses.into_iter().collect(), limit: 1_000, ..Filter::default() };
    let listed = test.list(filter).await.expect("a store in memory can be read").runs;
    listed.into_iter().map(|run| RunHandle::new((***test).clone(), run.id)).collect()
}

/// The faults that could strike in this run after `last` has. Earlier ones are tried in cases of their own.
fn further_faults<A>(test: &Test<A>, last: Option<&Fault>) -> Vec<Fault> {
    let (plan, tried) = (test.supervisor.plan.lock(), test.supervisor.stand_ins.tried.lock());
    let attempts_by = |at: &Moment| plan.commits.get(at.commit as usize - 1).copied().unwrap_or(usize::MAX);
    let first_attempt = match last.map(|fault| &fault.0) {
        None => 0,
        Some(Kind::Crash(at) | Kind::Cancel(at)) => attempts_by(at),
        Some(Kind::Fail { step, is_undo } | Kind::Repeat { step, is_undo }) => tried
            .iter()
            .position(|(tried, _)| tried.is_undo == *is_undo && tried.full_name() == *step)
            .map_or(0, |at| at + 1),
    };
    let mut faults = Vec::new();
    for (index, (attempt, is_taken)) in tried.iter().enumerate().skip(first_attempt) {
        if !is_taken && !tried[..index].iter().any(|(earlier, _)| earlier == attempt) {
            let (step, is_undo) = (attempt.full_name(), attempt.is_undo);
            faults.extend([Kind::Fail { step: step.clone(), is_undo }, Kind::Repeat { step, is_undo }]);
        }
    }
    let is_later = |at: &Moment| match last.map(|fault| &fault.0) {
        Some(Kind::Crash(last)) => at.commit > last.commit,
        Some(Kind::Cancel(last)) => at > last,
        _ => attempts_by(at) >= first_attempt,
    };
    let commits = 1..=plan.commits.len() as u32;
    let moments = commits.flat_map(|commit| [false, true].map(|is_after| Moment { commit, is_after })).filter(is_later);
    let is_cancelled = plan.at_commits.iter().any(|fault| matches!(fault, Kind::Cancel(_)));
    faults.extend(moments.clone().map(Kind::Crash).chain(moments.filter(|_| !is_cancelled).map(Kind::Cancel)));
    faults.into_iter().map(Fault).collect()
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cases held", self.cases - self.beyond_repair)?;
        if self.beyond_repair > 0 {
            write!(f, ", and {} more ended failed beyond repair", self.beyond_repair)?;
        }
        if self.is_cut_short { f.write_str("; `most_cases` left others out") } else { Ok(()) }
    }
}

impl fmt::Display for FailingCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cases, faults, problem, trail } = self;
        write!(f, "case {cases} fails: {problem}\n{trail}\nto run it alone, add `.only({faults:?})`")
    }
}

impl fmt::Debug for FailingCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for FailingCase {}
