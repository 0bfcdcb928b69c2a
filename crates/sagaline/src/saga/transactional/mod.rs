//! Steps and undos whose writes to the application's tables happen exactly once.
//!
//! The writes commit together with a receipt that holds the output. A later attempt finds that, and does nothing.

#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[cfg(feature = "postgres")]
pub use postgres::PgTransaction;

use super::{Attempt, Error, Result, Value};
use crate::journal::Json;
use crate::run::Run;
use crate::store::sql::receipt::{Found, Receipt};
use crate::store::{StoreError, StoreResult};

/// Trouble with the database spends no retry, but the step's own code may be what causes it.
const TRIES: u32 = 5;

/// How one transaction went.
enum Tried {
    /// With a receipt that it found or left.
    Committed(Found),
    /// The step's code failed, and it was rolled back.
    Failed(Error),
    /// The step's code ended the transaction itself.
    Escaped,
}

impl Attempt {
    /// The run and its store, for the one transaction of this attempt.
    fn transactional<S: 'static>(&self, store_name: &str) -> Result<(&Run, S, Receipt)> {
        let wrong_store = || Error::permanent(format_args!("this needs a run on a {store_name} store"));
        let run = self.run().ok_or_else(wrong_store)?;
        let store = run.env.database().ok_or_else(wrong_store)?;
        if !self.is_first_transaction() {
            return Err(Error::permanent("an attempt can have only one transaction").unsure());
        }
        Ok((run, store, Receipt { run: run.id, key: self.key().to_owned(), attempt: self.number() }))
    }
}

/// `transact` locks the receipt, and runs the step's code only if it is told to. `calls` counts how often it has.
async fn exactly_once<T: Value, Fut>(run: &Run, calls: &AtomicU32, transact: impl Fn(bool) -> Fut) -> Result<T>
where
    Fut: Future<Output = StoreResult<Tried>>,
{
    let with_code = || async {
        match transact(true).await {
            Err(StoreError::Refused(why)) => Ok(Tried::Failed(Error::retryable(why))),
            Err(trouble) if calls.load(Relaxed) >= TRIES => Ok(Tried::Failed(Error::retryable(trouble))),
            tried => tried,
        }
    };
    let mut failure = None;
    let mut tried = run.or_stick(run.env.committer.persist(with_code).await).await;
    if let Tried::Failed(error) = tried {
        // This learns whether a commit that seemed to fail did, and shuts out earlier attempts that still linger.
        failure = Some(error);
        tried = run.or_stick(run.env.committer.persist(|| transact(false)).await).await;
    }
    match (tried, failure) {
        (Tried::Committed(Found::Output(output)), _) => {
            Json::parse(&output).map_err(|problem| Error::permanent(problem).unsure())
        }
        (Tried::Committed(Found::Nothing), Some(error)) => Err(error.certain()),
        (Tried::Escaped, _) => Err(Error::permanent("it must leave the transaction open").unsure()),
        _ => Err(Error::retryable("a later attempt has taken over").unsure()),
    }
}

fn storable<T: Value>(output: Result<T>, limit_bytes: usize) -> Result<String> {
    let stored = Json::round_trip(&output?, limit_bytes);
    let (stored, _) =
        stored.map_err(|problem| Error::permanent(format_args!("its output cannot be stored: {problem}")))?;
    Ok(stored.text().to_owned())
}
