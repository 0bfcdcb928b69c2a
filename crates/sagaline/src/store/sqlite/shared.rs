//! Lets the transactional steps that wait at one time share a transaction, and so a flush.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::statements::Statements;
use super::{Connections, Sqlite, in_transaction, stopped};
use crate::backlog::Server;
use crate::store::{StoreError, StoreResult};

/// A transaction takes on no further work after this long, so that the engine's own commits get their turns.
const LONGEST: Duration = Duration::from_millis(5);

type Group = Vec<Box<dyn Share>>;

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
    /// Does `work` in a transaction, after all that came before it, and gives its output once that has committed. An
    /// error rolls it back.
    ///
    /// If other work spoils the transaction, this is done again, even if the other has committed it.
    pub(crate) async fn in_shared_transaction<T: Send + 'static, E: From<StoreError> + Send + 'static>(
        &self,
        work: impl Fn(&mut Statements<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (tell, told) = oneshot::channel();
        if let Some(waiting) = self.0.sharing.push(Box::new(Asked { work, outcome: None, tell })) {
            Sharing { db: self.0.clone(), waiting, again: Vec::new() }.go_on();
        }
        told.await.unwrap_or_else(|_| Err(stopped().into()))
    }
}

struct Sharing {
    db: Arc<Connections>,
    waiting: Server<Box<dyn Share>>,
    /// From spoiled transactions. These take on no other work, and the last group comes first.
    again: Vec<Group>,
}

impl Sharing {
    /// Each transaction queues up anew, behind the engine's own.
    fn go_on(mut self) {
        while !(self.again.is_empty() && self.waiting.retire()) {
            if self.db.file.is_some() {
                return self.db.clone().writes.queue(move || {
                    self.transact();
                    self.go_on();
                });
            }
            self.transact();
        }
    }

    fn transact(&mut self) {
        let (start, again) = (Instant::now(), self.again.pop());
        let (takes_more, mut group) =
            (again.is_none(), again.unwrap_or_else(|| self.waiting.next().into_iter().collect()));
        let mut culprit = None;
        let committed = self.db.writer().and_then(|mut writer| {
            in_transaction(&mut writer, "BEGIN IMMEDIATE", |connection| {
                let (statements, mut done) = (&mut Statements { connection, host: &*self.db.options.host }, 0);
                while let Some(share) = group.get_mut(done) {
                    if share.is_awaited() && !share.work(statements) {
                        culprit = Some(group.remove(done));
                        return Err(StoreError::Unavailable("it is rolled back".into()));
                    }
                    done += 1;
                    if takes_more && start.elapsed() < LONGEST {
                        group.extend(self.waiting.next());
                    }
                }
                Ok(())
            })
        });
        match (culprit, committed) {
            (Some(culprit), committed) => {
                culprit.answer(committed);
                self.again.extend(Some(group).filter(|group| !group.is_empty()));
            }
            // Halving finds the work at fault, so that the rest goes through.
            (None, Err(_)) if group.len() > 1 => self.again.extend([group.split_off(group.len() / 2), group]),
            (None, committed) => group.into_iter().for_each(|share| share.answer(committed.clone())),
        }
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
