use std::ops::{Deref, DerefMut};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::FutureExt;
use sqlx::{PgConnection, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Tried, exactly_once, storable};
use crate::journal::Failure;
use crate::saga::{Attempt, Error, Result, Value};
use crate::store::Postgres;
use crate::store::sql::receipt::Found;

/// The open transaction of a step. Give `&mut *transaction` to sqlx.
pub struct PgTransaction(OwnedMutexGuard<Transaction<'static, sqlx::Postgres>>);

impl Attempt {
    /// Makes this step or undo a transaction on the engine's PostgreSQL database, which takes effect exactly once and
    /// is never in doubt. It must be the attempt's only effect.
    ///
    /// `work` may be called again if the transaction fails. It must not leave that idle for half a lease.
    pub async fn in_postgres<T: Value, Fut>(self, work: impl Fn(PgTransaction) -> Fut + Sync) -> Result<T>
    where
        Fut: Future<Output = Result<T>>,
    {
        let (run, store, receipt) = self.transactional::<Postgres>("PostgreSQL")?;
        let (calls, store, receipt, work) = (&AtomicU32::new(0), &store, &receipt, &work);
        let transact = |with_code: bool| async move {
            let mut transaction = store.begin().await?;
            let mut found = receipt.lock(&mut store.statements(&mut transaction)).await?;
            if with_code && matches!(found, Found::Nothing) {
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
                        receipt.sign(&mut store.statements(&mut transaction), &output).await?;
                        found = Found::Output(output);
                    }
                    // If this fails too, it was the connection that failed, and not the step.
                    Err(error) => return Ok(transaction.rollback().await.map(|()| Tried::Failed(error))?),
                }
            }
            transaction.commit().await?;
            Ok(Tried::Committed(found))
        };
        exactly_once(run, calls, transact).await
    }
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
