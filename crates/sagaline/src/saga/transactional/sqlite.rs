use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use rusqlite::Connection;

use super::{Tried, storable};
use crate::journal::Failure;
use crate::saga::{Attempt, Error, Result, Value};
use crate::store::sql::receipt::{Found, Receipt};
use crate::store::{Sqlite, SqliteStatements, StoreError, StoreResult, execute_sqlite};

impl Attempt {
    /// Makes this step or undo a transaction on the engine's SQLite file, which takes effect exactly once. It
    /// must be the attempt's only effect.
    ///
    /// `work` runs under a savepoint, in a transaction that other steps may share, and is called again if that
    /// fails. No run commits while it runs, so keep it short.
    pub async fn in_sqlite<T: Value>(
        self,
        work: impl Fn(&Connection) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (run, store, receipt) = self.transactional("SQLite", inquest)?;
        let limit_bytes = run.env.limits.value_bytes;
        let work = Arc::new(move |connection: &Connection| {
            let caught = catch_unwind(AssertUnwindSafe(|| storable(work(connection), limit_bytes)));
            caught.unwrap_or_else(|panic| Err(Error::of(Failure::panicked(&*panic))))
        });
        let transact = || async {
            let (receipt, work) = (receipt.clone(), work.clone());
            match store.in_shared_transaction(move |statements| transact(statements, &receipt, &*work)).await {
                Ok(tried) | Err(Spoiled::By(tried)) => Ok(tried),
                Err(Spoiled::Trouble(trouble)) => Err(trouble),
            }
        };
        self.exactly_once(run, || false, transact).await
    }
}

/// Why a transaction cannot go on.
enum Spoiled {
    By(Tried),
    Trouble(StoreError),
}

impl<E: Into<StoreError>> From<E> for Spoiled {
    fn from(trouble: E) -> Self {
        Self::Trouble(trouble.into())
    }
}

async fn inquest(store: Sqlite, receipt: Receipt) -> StoreResult<Found> {
    store.in_shared_transaction(move |statements| at_once(receipt.lock(statements))).await
}

fn transact(
    statements: &mut SqliteStatements<'_>,
    receipt: &Receipt,
    work: &impl Fn(&Connection) -> Result<String>,
) -> Result<Tried, Spoiled> {
    let found = at_once(receipt.lock(statements))?;
    let Found::Nothing = found else { return Ok(Tried::Committed(found)) };
    execute_sqlite(statements.connection, "SAVEPOINT sagaline_step")?;
    let output = work(statements.connection);
    let is_open = (output.is_ok() || execute_sqlite(statements.connection, "ROLLBACK TO sagaline_step").is_ok())
        && execute_sqlite(statements.connection, "RELEASE sagaline_step").is_ok();
    match output {
        Ok(output) if is_open && at_once(receipt.sign(statements, &output))? => {
            Ok(Tried::Committed(Found::Output(output)))
        }
        Err(error) if is_open || !at_once(receipt.is_there(statements))? => match is_open {
            _ if error.is_by_sqlite() => Err(StoreError::Unavailable(error.to_string()).into()),
            true => Ok(Tried::Failed(error)),
            // A constraint or a trigger has rolled back the whole transaction.
            false => Err(Spoiled::By(Tried::Failed(error))),
        },
        _ => Err(Spoiled::By(Tried::Escaped)),
    }
}

fn at_once<T>(statement: impl Future<Output = T>) -> T {
    statement.now_or_never().expect("statements never wait")
}
