use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use rusqlite::Connection;

use super::{Tried, storable};
use crate::journal::Failure;
use crate::saga::{Attempt, Error, Result, Value};
use crate::store::sql::receipt::{Found, Receipt};
use crate::store::{Sqlite, StoreError, StoreResult, in_transaction};

impl Attempt {
    /// Makes this step or undo a transaction on the engine's SQLite file, which takes effect exactly once. It
    /// must be the attempt's only effect.
    ///
    /// `work` may be called again if the transaction fails. No run commits while it runs, so keep it short.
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
        let transact = || {
            let (own, receipt, work) = (store.clone(), receipt.clone(), work.clone());
            store.with_writer(move |connection| transact(&own, connection, &receipt, &*work))
        };
        self.exactly_once(run, || false, transact).await
    }
}

async fn inquest(store: Sqlite, receipt: Receipt) -> StoreResult<Found> {
    let own = store.clone();
    let lock = move |connection: &mut Connection| at_once(receipt.lock(&mut own.statements(connection)));
    store.with_writer(|connection| in_transaction(connection, "BEGIN IMMEDIATE", lock)).await
}

fn transact(
    store: &Sqlite,
    connection: &mut Connection,
    receipt: &Receipt,
    work: &impl Fn(&Connection) -> Result<String>,
) -> StoreResult<Tried> {
    let mut stopped = None;
    let committed = in_transaction(connection, "BEGIN IMMEDIATE", |connection| {
        let found = at_once(receipt.lock(&mut store.statements(connection)))?;
        let Found::Nothing = found else { return Ok(found) };
        stopped = match (work(connection), connection.is_autocommit()) {
            (Ok(output), false) => {
                at_once(receipt.sign(&mut store.statements(connection), &output))?;
                return Ok(Found::Output(output));
            }
            (Err(error), false) => Some(Tried::Failed(error)),
            // SQLite rolls back by itself when the disk is full or failing.
            (Err(_), true) if !at_once(receipt.is_there(&mut store.statements(connection)))? => {
                return Err(StoreError::Unavailable("SQLite rolled back a step's transaction".into()));
            }
            (_, true) => Some(Tried::Escaped),
        };
        Err(StoreError::Refused("it is rolled back".into()))
    });
    stopped.map_or(committed.map(Tried::Committed), Ok)
}

fn at_once<T>(statement: impl Future<Output = T>) -> T {
    statement.now_or_never().expect("statements never wait")
}
