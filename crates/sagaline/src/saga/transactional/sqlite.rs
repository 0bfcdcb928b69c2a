use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::FutureExt;
use rusqlite::Connection;

use super::{Tried, exactly_once, storable};
use crate::journal::Failure;
use crate::saga::{Attempt, Error, Result, Value};
use crate::store::sql::receipt::{Found, Receipt};
use crate::store::{Sqlite, StoreError, StoreResult, in_transaction};

impl Attempt {
    /// Makes this step or undo a transaction on the engine's SQLite file, which takes effect exactly once and is
    /// never in doubt. It must be the attempt's only effect.
    ///
    /// `work` may be called again if the transaction fails. No run commits while it runs, so keep it short.
    pub async fn in_sqlite<T: Value>(
        self,
        work: impl Fn(&Connection) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (run, store, receipt) = self.transactional::<Sqlite>("SQLite")?;
        let (limit_bytes, calls) = (run.env.limits.value_bytes, Arc::new(AtomicU32::new(0)));
        let counted = calls.clone();
        let work = Arc::new(move |connection: &Connection| {
            counted.fetch_add(1, Relaxed);
            let caught = catch_unwind(AssertUnwindSafe(|| storable(work(connection), limit_bytes)));
            caught.unwrap_or_else(|panic| Err(Error::of(Failure::panicked(&*panic))))
        });
        exactly_once(run, &calls, |with_code| {
            let (own, receipt, work) = (store.clone(), receipt.clone(), with_code.then(|| work.clone()));
            store.with_writer(move |connection| transact(&own, connection, &receipt, work.as_deref()))
        })
        .await
    }
}

fn transact(
    store: &Sqlite,
    connection: &mut Connection,
    receipt: &Receipt,
    work: Option<&impl Fn(&Connection) -> Result<String>>,
) -> StoreResult<Tried> {
    let mut stopped = None;
    let committed = in_transaction(connection, "BEGIN IMMEDIATE", |connection| {
        let found = receipt.lock(&mut store.statements(connection)).now_or_never().expect("statements never wait")?;
        let (Found::Nothing, Some(work)) = (&found, work) else { return Ok(found) };
        stopped = match (work(connection), connection.is_autocommit()) {
            (Ok(output), false) => {
                receipt
                    .sign(&mut store.statements(connection), &output)
                    .now_or_never()
                    .expect("statements never wait")?;
                return Ok(Found::Output(output));
            }
            (Err(error), false) => Some(Tried::Failed(error)),
            (_, true) => Some(Tried::Escaped),
        };
        Err(StoreError::Refused("it is rolled back".into()))
    });
    stopped.map_or(committed.map(Tried::Committed), Ok)
}
