use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::fork::{Plan, saturated};
use super::shape::successes;
use super::{ByName, Error, OpenFork, Result};
use crate::journal::{Gather, Join};

/// A join that waits for some of a fork's branches. Awaiting it gives the winners, and stops the rest.
#[must_use = "a race does nothing until it is awaited"]
pub struct Race<'c, A, T, Winners> {
    plan: Plan<'c, 'static, A>,
    need: u32,
    shape: fn(ByName<T>) -> Winners,
}

impl<'c, A: Send + Sync + 'static, T: Send + 'static, Winners: 'static> Race<'c, A, T, Winners> {
    pub(super) fn new(plan: Plan<'c, 'static, A>, need: usize, shape: fn(ByName<T>) -> Winners) -> Self {
        Self { plan, need: saturated(need), shape }
    }

    /// Lets the other branches go on, and gives them as an open fork from which their outcomes can be taken.
    pub fn keep_rest(self) -> BoxFuture<'c, Result<(Winners, OpenFork<A, T>)>> {
        self.run(true)
    }

    fn run(mut self, keep_rest: bool) -> BoxFuture<'c, Result<(Winners, OpenFork<A, T>)>> {
        Box::pin(async move {
            let branches = self.plan.start_in_background(Join::Quorum { need: self.need, keep_rest }).await?;
            let winners =
                self.plan.cx.scope.join(&branches, Gather::Quorum(self.need), None).await.map_err(Error::of)?;
            let mut rest = OpenFork::new(self.plan.cx, branches);
            Ok(((self.shape)(successes(rest.take(winners))), rest))
        })
    }
}

impl<'c, A: Send + Sync + 'static, T: Send + 'static, Winners: 'static> IntoFuture for Race<'c, A, T, Winners> {
    type Output = Result<Winners>;
    type IntoFuture = BoxFuture<'c, Result<Winners>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run(false).map(|won| Ok(won?.0)))
    }
}
