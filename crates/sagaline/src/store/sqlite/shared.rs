//! Lets the transactional steps that wait at one time share a transaction, and so a flush.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::statements::Statements;
use super::{Connections, Sqlite, Whose, in_transaction, stopped};
use crate::store::{StoreError, StoreResult};

/// A transaction takes on no further work after this long, so that the engine's own commits get their turns.
const LONGEST: Duration = Duration::from_millis(5);

/// Work is done in the order that it came.
pub type Waiting = Mutex<VecDeque<Box<dyn Share>>>;

pub trait Share: Send {
    fn is_awaited(&self) -> bool;

    /// Keeps the outcome, and says whether the transaction may go on.
    fn work(&mut self, statements: &mut Statements<'_>) -> bool;

    /// The work's own error comes before that of its transaction.
    fn answer(self: Box<Self>, committed: StoreResult<()>);
}

struct Asked<F, T, E> {
    work: F,
    outcome: Option<Result<T, E>>,
    tell: oneshot::Sender<Result<T, E>>,
}

impl Sqlite {
    /// Does `work` in a transaction, and gives its output once that has committed. An error rolls it back.
    ///
    /// If other work spoils the transaction, this is done again in one of its own, even if the other committed it.
    pub(crate) async fn in_shared_transaction<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        work: impl Fn(&mut Statements<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (tell, told) = oneshot::channel();
        self.0.sharing.lock().push_back(Box::new(Asked { work, outcome: None, tell }));
        // Each piece of work adds a turn, and each turn does at least one piece, so none is left behind.
        let answer = match select(pin!(self.in_turn(Whose::Application, Connections::share)), told).await {
            Either::Left((turn, told)) => turn.map(|()| told)?.await,
            Either::Right((answer, _)) => answer,
        };
        answer.unwrap_or_else(|_| Err(stopped().into()))
    }
}

impl Connections {
    fn share(&self) -> StoreResult<()> {
        if self.sharing.lock().is_empty() {
            return Ok(());
        }
        let (mut writer, start) = (self.writer()?, Instant::now());
        let mut awaited = std::iter::from_fn(|| self.sharing.lock().pop_front()).filter(|share| share.is_awaited());
        let Some(first) = awaited.next() else { return Ok(()) };
        let more = std::iter::from_fn(|| if start.elapsed() < LONGEST { awaited.next() } else { None });
        for spoiled in self.commit_together(&mut writer, first, more) {
            self.commit_together(&mut writer, spoiled, std::iter::empty());
        }
        Ok(())
    }

    /// Answers all that it takes on, or else gives back those that the fault may not lie with.
    fn commit_together(
        &self,
        writer: &mut Connection,
        first: Box<dyn Share>,
        mut more: impl Iterator<Item = Box<dyn Share>>,
    ) -> Vec<Box<dyn Share>> {
        let (mut shares, mut has_culprit) = (vec![first], false);
        let committed = in_transaction(writer, "BEGIN IMMEDIATE", |connection| {
            let statements = &mut Statements { connection, host: &*self.options.host };
            while shares.last_mut().is_some_and(|share| share.work(statements)) {
                let Some(next) = more.next() else { return Ok(()) };
                shares.push(next);
            }
            has_culprit = true;
            Err(StoreError::Unavailable("it is rolled back".into()))
        });
        let answered = match committed {
            Err(_) if has_culprit || shares.len() == 1 => shares.split_off(shares.len() - 1),
            Err(_) => Vec::new(),
            Ok(()) => std::mem::take(&mut shares),
        };
        answered.into_iter().for_each(|share| share.answer(committed.clone()));
        shares
    }
}

impl<F, T, E> Share for Asked<F, T, E>
where
    F: Fn(&mut Statements<'_>) -> Result<T, E> + Send,
    T: Send,
    E: From<StoreError> + Send,
{
    fn is_awaited(&self) -> bool {
        !self.tell.is_closed()
    }

    fn work(&mut self, statements: &mut Statements<'_>) -> bool {
        self.outcome.insert((self.work)(statements)).is_ok()
    }

    fn answer(self: Box<Self>, committed: StoreResult<()>) {
        let _ = self.tell.send(match (self.outcome, committed) {
            (Some(Err(own)), _) => Err(own),
            (Some(Ok(output)), Ok(())) => Ok(output),
            (_, committed) => Err(committed.err().unwrap_or_else(stopped).into()),
        });
    }
}
