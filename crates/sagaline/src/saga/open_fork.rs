use std::collections::HashSet;
use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::fork::saturated;
use super::shape::{successes, typed};
use super::{Branch, ByName, Cx, Error, Result, Retries};
use crate::journal::{Gather, Outcome, Timestamp};
use crate::run::{BranchOutput, Branches};

/// A fork whose branches go on while the body does other things. It takes new branches until
/// [`all`](Self::all) or [`settled`](Self::settled) seals it, and gives each outcome once.
///
/// The branches belong to the scope that opened the fork, not to this value. When that scope ends, those that
/// still run are stopped and undone, and those that have succeeded stay.
///
/// ```
/// # use sagaline::{Cx, Result};
/// async fn crawl(mut cx: Cx<()>, (): ()) -> Result<u32> {
///     let fetch = |page: u32| async move |mut cx: Cx<()>| cx.step("fetch", async |_| Ok(page)).await;
///     let mut pages = cx.fork("pages").branch("1", fetch(1)).open().await?;
///     let mut total = 0;
///     while let Some((_, outcome)) = pages.next(&mut cx).await? {
///         let page = outcome.into_result()?;
///         total += page;
///         if page < 3 {
///             pages.add((page + 1).to_string(), fetch(page + 1))?;
///         }
///     }
///     Ok(total)
/// }
/// ```
#[must_use = "its branches are stopped and undone when their scope ends, unless they are waited for"]
pub struct OpenFork<A, T> {
    branches: Branches<'static>,
    app: Arc<A>,
    retries: Arc<Retries>,
    /// How many branches `next` has gone past, in the order that they ended.
    passed: usize,
    taken: HashSet<usize>,
    output: PhantomData<fn() -> T>,
}

type Next<T> = Option<(String, Outcome<T>)>;

impl<A: Send + Sync + 'static, T: Send + 'static> OpenFork<A, T> {
    pub(super) fn new(cx: &Cx<A>, branches: Branches<'static>) -> Self {
        Self {
            branches,
            app: cx.app(),
            retries: cx.retries.clone(),
            passed: 0,
            taken: HashSet::new(),
            output: PhantomData,
        }
    }

    /// Adds a branch, which starts as soon as the fork's limit allows.
    pub fn add<F, Fut>(&mut self, name: impl AsRef<str>, body: F) -> Result<()>
    where
        F: FnOnce(Cx<A>) -> Fut + Send + 'static,
        Fut: Future<Output = Result<T>> + Send + 'static,
    {
        let (name, body) = Branch::new(name, body).bind(self.app.clone(), self.retries.clone());
        self.branches.add(name, body).map_err(Error::of)
    }

    /// Stops a branch, unless it has ended. It finishes the attempt in flight, is undone, and ends as cancelled.
    pub fn stop(&mut self, branch: impl AsRef<str>, reason: impl Display) -> Result<()> {
        self.branches.stop(Some(branch.as_ref()), reason).map_err(Error::of)
    }

    /// Stops every branch that has not ended.
    pub fn stop_all(&mut self, reason: impl Display) -> Result<()> {
        self.branches.stop(None, reason).map_err(Error::of)
    }

    /// How many outcomes are yet to be taken.
    pub fn remaining(&self) -> usize {
        self.branches.len() - self.taken.len()
    }

    /// Waits for the next branch to end, and gives its name and outcome. It gives `None` when none remains.
    pub fn next<'c>(&'c mut self, cx: &'c mut Cx<A>) -> BoxFuture<'c, Result<Next<T>>> {
        self.next_until(cx, None)
    }

    /// Like [`next`](Self::next), but it also gives `None` if no branch ends in time. The branches go on.
    pub fn next_within<'c>(&'c mut self, cx: &'c mut Cx<A>, timeout: Duration) -> BoxFuture<'c, Result<Next<T>>> {
        let until = Timestamp::deadline(cx.scope.run.env.host.now(), timeout);
        self.next_until(cx, Some(until))
    }

    /// Waits for every branch, and gives the outcomes that have not been taken.
    pub fn settled(mut self, cx: &mut Cx<A>) -> BoxFuture<'_, Result<ByName<Outcome<T>>>> {
        Box::pin(async move {
            let ended = cx.scope.join(&self.branches, Gather::Settled, None).await.map_err(Error::of)?;
            Ok(self.take(ended).map(typed).collect())
        })
    }

    /// Waits for every branch, and gives the outputs that have not been taken. If any branch of the fork did not
    /// succeed, taken or not, it undoes them all and fails.
    pub fn all(mut self, cx: &mut Cx<A>) -> BoxFuture<'_, Result<ByName<T>>> {
        Box::pin(async move {
            let ended = cx.scope.join(&self.branches, Gather::All, None).await.map_err(Error::of)?;
            Ok(successes(self.take(ended)))
        })
    }

    fn next_until<'c>(&'c mut self, cx: &'c mut Cx<A>, until: Option<Timestamp>) -> BoxFuture<'c, Result<Next<T>>> {
        Box::pin(async move {
            while self.remaining() > 0 {
                let ended = cx
                    .scope
                    .join(&self.branches, Gather::Next(saturated(self.passed)), until)
                    .await
                    .map_err(Error::of)?;
                if ended.is_empty() {
                    break;
                }
                self.passed += 1;
                // The winners of a race were taken out of this order.
                if let Some(next) = self.take(ended).next() {
                    return Ok(Some(typed(next)));
                }
            }
            Ok(None)
        })
    }

    pub(super) fn take(&mut self, numbers: Vec<usize>) -> impl Iterator<Item = (String, Outcome<BranchOutput>)> {
        numbers.into_iter().filter(|&number| self.taken.insert(number)).filter_map(|number| self.branches.take(number))
    }
}
