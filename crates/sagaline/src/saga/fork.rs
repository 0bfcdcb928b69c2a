use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::shape::{Grow, List, Shape, Uniform};
use super::{Cx, Error, OpenFork, Race, Result, Retries, Round, Value};
use crate::journal::{Gather, Join, Name, Policy, Timestamp};
use crate::run::{BranchBody, BranchOutput, Branches, Scope};

/// Branches that run side by side. Nothing starts until a join consumes the fork.
///
/// | Join | Ends when | Its branches |
/// |---|---|---|
/// | [`all`](Self::all) | all have ended; it fails unless all succeeded | may borrow from the body |
/// | [`settled`](Self::settled) | all have ended | may borrow from the body |
/// | [`first`](Self::first), [`quorum`](Self::quorum) | enough have succeeded | outlive the join, so they own what they use |
/// | [`open`](Self::open) | the body says so | outlive the join, so they own what they use |
///
/// ```
/// # use sagaline::{Cx, Result};
/// async fn verify(mut cx: Cx<()>, name: String) -> Result<String> {
///     let name = &name;
///     let (length, greeting) = cx
///         .fork("verify")
///         .branch("count", async |mut cx| cx.step("count", async |_| Ok(name.len())).await)
///         .branch("greet", async |mut cx| cx.step("greet", async |_| Ok(format!("hello {name}"))).await)
///         .all()
///         .await?;
///     Ok(format!("{greeting} ({length})"))
/// }
/// ```
#[must_use = "a fork does nothing until it is joined"]
pub struct Fork<'c, 'a, A, S> {
    pub(super) plan: Plan<'c, 'a, A>,
    shape: PhantomData<fn() -> S>,
}

pub(super) struct Plan<'c, 'a, A> {
    pub cx: &'c mut Cx<A>,
    name: String,
    branches: Vec<(String, BranchBody<'a>)>,
    abort: bool,
    limit: Option<usize>,
    deadline: Option<Duration>,
    rounds: Vec<Name>,
}

/// A branch that is not in a fork yet, for lists whose branches differ in their code.
#[must_use = "a branch does nothing until it is in a fork that is joined"]
pub struct Branch<'a, A, T> {
    name: String,
    body: Box<dyn FnOnce(Cx<A>) -> BoxFuture<'a, Result<T>> + Send + 'a>,
}

impl<'a, A: Send + Sync + 'static, T: Send + 'static> Branch<'a, A, T> {
    /// `body` gets a `Cx` of its own.
    pub fn new<F, Fut>(name: impl AsRef<str>, body: F) -> Self
    where
        F: FnOnce(Cx<A>) -> Fut + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        Self { name: name.as_ref().to_owned(), body: Box::new(move |cx| Box::pin(body(cx))) }
    }

    pub(super) fn bind(self, app: Arc<A>, retries: Arc<Retries>) -> (String, BranchBody<'a>) {
        let Self { name, body } = self;
        let erased = async move |cx| Ok(Box::new(body(cx).await?) as BranchOutput);
        (name, Box::new(move |scope: Scope| Cx::new(scope, app, retries).run(erased)))
    }
}

impl<A: Send + Sync + 'static> Cx<A> {
    /// Begins to describe a fork.
    pub fn fork<'a>(&mut self, name: impl AsRef<str>) -> Fork<'_, 'a, A, ()> {
        let (name, branches) = (name.as_ref().to_owned(), Vec::new());
        let plan = Plan { cx: self, name, branches, abort: false, limit: None, deadline: None, rounds: Vec::new() };
        Fork { plan, shape: PhantomData }
    }
}

impl<'c, 'a, A: Send + Sync + 'static, S> Fork<'c, 'a, A, S> {
    /// Adds a branch, whose output may have a type of its own. That need not be a serde type: only the results of
    /// the verbs inside a branch are stored.
    pub fn branch<T, F, Fut>(self, name: impl AsRef<str>, body: F) -> Fork<'c, 'a, A, S::Next>
    where
        S: Grow<T>,
        T: Send + 'static,
        F: FnOnce(Cx<A>) -> Fut + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        self.with([Branch::new(name, body)])
    }

    /// Adds a branch for each pair of a name and an item. The fork's results are then keyed by name.
    pub fn each<X, T, F, Fut>(
        self,
        items: impl IntoIterator<Item = (impl ToString, X)>,
        body: F,
    ) -> Fork<'c, 'a, A, List<T>>
    where
        S: Uniform<T>,
        X: Send + 'a,
        T: Send + 'static,
        F: FnOnce(Cx<A>, X) -> Fut + Clone + Send + 'a,
        Fut: Future<Output = Result<T>> + Send + 'a,
    {
        self.with(items.into_iter().map(|(name, item)| {
            let body = body.clone();
            Branch::new(name.to_string(), move |cx| body(cx, item))
        }))
    }

    /// Adds a list of branches. The fork's results are then keyed by name.
    pub fn branches<T: Send + 'static>(
        self,
        branches: impl IntoIterator<Item = Branch<'a, A, T>>,
    ) -> Fork<'c, 'a, A, List<T>>
    where
        S: Uniform<T>,
    {
        self.with(branches)
    }

    /// Adds the branches of a round, each of which ends when a caller reports its result.
    pub fn outside<T: Value>(mut self, round: Round<T>) -> Fork<'c, 'a, A, List<T>>
    where
        S: Uniform<T>,
    {
        self.plan.rounds.push(round.key().into());
        self.with(round.into_branches())
    }

    /// Runs no more than this many branches at a time, in the order of their declaration. It must not be 0.
    pub fn limit(mut self, branches: usize) -> Self {
        self.plan.limit = Some(branches);
        self
    }

    /// Stops the branches that still run this long after the fork began. They finish the attempt in flight, and
    /// are undone. `settled` then gives the outcomes so far; a join that fails has them in its error.
    pub fn deadline(mut self, after: Duration) -> Self {
        self.plan.deadline = Some(after);
        self
    }

    /// Stops the other branches as soon as one fails. They finish the attempt in flight, start nothing new, and
    /// are woken from their waits. By default they go on to their ends.
    pub fn abort_on_failure(mut self) -> Self {
        self.plan.abort = true;
        self
    }

    /// Waits for every branch, and gives their outputs. If any fails, the steps of all are undone, in one order,
    /// and the error is that of the first to fail, with every outcome in [`branches`](crate::Failure::branches).
    pub fn all(self) -> BoxFuture<'c, Result<S::All>>
    where
        S: Shape,
        'a: 'c,
    {
        Box::pin(async move { Ok(S::all(self.plan.join_in_place(Join::All, Gather::All).await?.take_all())) })
    }

    /// Waits for every branch, and gives how each ended. Those that did not succeed are undone; the others stay.
    /// No branch can make this an error. Only a stop of the caller's own scope or a wrong declaration does.
    pub fn settled(self) -> BoxFuture<'c, Result<S::Settled>>
    where
        S: Shape,
        'a: 'c,
    {
        Box::pin(
            async move { Ok(S::settled(self.plan.join_in_place(Join::Settled, Gather::Settled).await?.take_all())) },
        )
    }

    fn with<T: Send + 'static, Next>(
        mut self,
        branches: impl IntoIterator<Item = Branch<'a, A, T>>,
    ) -> Fork<'c, 'a, A, Next> {
        let Plan { cx, branches: have, .. } = &mut self.plan;
        // One past the limit is enough for the error, and the list may have no end.
        let room = cx.scope.run.env.limits.fork_branches.saturating_add(1).saturating_sub(have.len());
        have.extend(branches.into_iter().take(room).map(|branch| branch.bind(cx.app(), cx.retries.clone())));
        Fork { plan: self.plan, shape: PhantomData }
    }
}

impl<'c, A: Send + Sync + 'static, S> Fork<'c, 'static, A, S> {
    /// Gives the name and output of the first branch to succeed, without waiting for the others. They are stopped
    /// and undone while the body goes on. It fails if all fail.
    pub fn first<T: Send + 'static>(self) -> Race<'c, A, T, (String, T)>
    where
        S: Uniform<T>,
    {
        Race::new(self.plan, 1, |winners| winners.into_iter().next().expect("a race that is won has a winner"))
    }

    /// Like [`first`](Self::first), for the first `need` to succeed. As soon as too many have failed, the rest are
    /// stopped, all are undone, and it fails.
    pub fn quorum<T: Send + 'static>(self, need: usize) -> Race<'c, A, T, super::ByName<T>>
    where
        S: Uniform<T>,
    {
        Race::new(self.plan, need, |winners| winners)
    }

    /// Starts the branches and returns at once. The body can then do other things, add branches and take outcomes.
    pub fn open<T: Send + 'static>(self) -> BoxFuture<'c, Result<OpenFork<A, T>>>
    where
        S: Uniform<T>,
    {
        Box::pin(async move {
            let mut plan = self.plan;
            let branches = plan.start_in_background(Join::Open).await?;
            Ok(OpenFork::new(plan.cx, branches))
        })
    }
}

impl<'a, A> Plan<'_, 'a, A> {
    fn policy(&self, join: Join) -> Result<Policy> {
        let (name, branches) = (crate::journal::Plain(&self.name), self.branches.len());
        if self.limit == Some(0) {
            return Err(Error::permanent(format_args!("fork `{name}` has a limit of 0, so no branch could run")));
        } else if let Join::Quorum { need, .. } = join
            && !(1..=branches).contains(&(need as usize))
        {
            return Err(Error::permanent(format_args!(
                "fork `{name}` cannot wait for {need} of its {branches} branches"
            )));
        }
        let deadline = self.deadline.map(|after| Timestamp::deadline(self.cx.scope.run.env.host.now(), after));
        Ok(Policy {
            join,
            branches: saturated(branches),
            abort: self.abort,
            limit: self.limit.map(saturated),
            deadline,
            rounds: self.rounds.clone(),
        })
    }

    async fn join_in_place(self, join: Join, gather: Gather) -> Result<Branches<'a>> {
        let policy = self.policy(join)?;
        self.cx.scope.fork_and_join(&self.name, policy, self.branches, gather).await.map_err(Error::of)
    }
}

impl<A> Plan<'_, 'static, A> {
    pub async fn start_in_background(&mut self, join: Join) -> Result<Branches<'static>> {
        let (policy, branches) = (self.policy(join)?, std::mem::take(&mut self.branches));
        self.cx.scope.fork_in_background(&self.name, policy, branches).await.map_err(Error::of)
    }
}

pub(super) fn saturated(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
