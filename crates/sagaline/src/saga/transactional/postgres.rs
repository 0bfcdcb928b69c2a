use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::FutureExt;
use sqlx::{PgConnection, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Tried, storable};
use crate::journal::Failure;
use crate::saga::{Attempt, Error, Result, Value};
use crate::store::sql::receipt::{Found, Receipt};
use crate::store::{Postgres, StoreResult};

/// A failure of the connection spends no retry, but the step's own code may cause it, by staying idle for too long.
const TRIES: u32 = 5;

/// The open transaction of a step. Give `&mut *transaction` to sqlx.
pub struct PgTransaction(OwnedMutexGuard<Transaction<'static, sqlx::Postgres>>);

impl Attempt {
    /// Makes this step or undo a transaction on the engine's PostgreSQL database, which takes effect exactly once. It
    /// must be the attempt's only effect.
    ///
    /// `work` may be called again if the transaction fails. It must not leave that idle for half a lease.
    pub async fn in_postgres<T: Value, Fut>(self, work: impl Fn(PgTransaction) -> Fut + Sync) -> Result<T>
    where
        Fut: Future<Output = Result<T>>,
    {
        let (run, store, receipt) = self.transactional("PostgreSQL", inquest)?;
        let (calls, store, receipt, work) = (&AtomicU32::new(0), &store, &receipt, &work);
        let transact = || async move {
            let (_slot, mut transaction) = store.begin().await?;
            let mut found = Postgres::patiently(receipt.lock(&mut store.statements(&mut transaction))).await?;
            if matches!(found, Found::Nothing) {
                calls.fetch_add(1, Relaxed);
                let shared = Arc::new(Mutex::new(transaction));
                let lent = PgTransaction(shared.clone().lock_owned().await);
                let caught = AssertUnwindSafe(async { storable(work(lent).await, run.env.limits.value_bytes) })
                    .catch_unwind()
                    .await;
                let Some(returned) = Arc::into_inner(shared) else { return Ok(Tried::Escaped) };
                transaction = returned.into_inner();
                match caught.unwrap_or_else(|panic| Err(Error::of(Failure::panicked(&*panic)))) {
                    Ok(output) => {
                        if !Postgres::patiently(receipt.sign(&mut store.statements(&mut transaction), &output)).await? {
                            return Ok(Tried::Escaped);
                        }
                        found = Found::Output(output);
                    }
                    // If this fails too, it was the connection that failed, and not the step.
                    Err(error) => {
                        return Postgres::patiently(transaction.rollback()).await.map(|()| Tried::Failed(error));
                    }
                }
            }
            Postgres::patiently(transaction.commit()).await?;
            Ok(Tried::Committed(found))
        };
        self.exactly_once(run, || calls.load(Relaxed) >= TRIES, transact).await
    }
}

async fn inquest(store: Postgres, receipt: Receipt) -> StoreResult<Found> {
    let (_slot, mut transaction) = store.begin().await?;
    let found = Postgres::patiently(receipt.lock(&mut store.statements(&mut transaction))).await?;
    Postgres::patiently(transaction.commit()).await.map(|()| found)
}

impl Deref for PgTransaction {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0
    }
}

impl DerefMut for PgTransaction {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0
    }
}
