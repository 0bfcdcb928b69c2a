//! Steps and undos whose writes to the application's tables happen exactly once.
//!
//! The writes commit together with a receipt that holds the output. A later attempt finds that, and does nothing.

#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
#[cfg(feature = "postgres")]
pub use postgres::PgTransaction;

use super::{Attempt, Error, Result, Value};
use crate::journal::Json;
use crate::run::Run;
use crate::store::sql::receipt::{Found, Receipt};
use crate::store::{StoreError, StoreResult};

/// How one transaction went.
enum Tried {
    /// With a receipt that it found or left.
    Committed(Found),
    /// The step's code failed, and it was rolled back.
    Failed(Error),
    /// The step's code ended the transaction itself.
    Escaped,
}

/// The one transaction of an attempt.
pub(super) struct Begun {
    /// Locks the receipt at this turn, in a transaction of its own. That learns whether a commit which seemed to fail
    /// did, and shuts out earlier turns that still linger.
    inquest: Box<dyn Fn(i64) -> BoxFuture<'static, StoreResult<Found>> + Send + Sync>,
    has_ended: AtomicBool,
}

impl Attempt {
    /// The run and its store, for the one transaction of this attempt.
    fn transactional<S: Clone + Send + Sync + 'static, Fut>(
        &self,
        store_name: &str,
        inquest: fn(S, Receipt) -> Fut,
    ) -> Result<(&Run, S, Receipt)>
    where
        Fut: Future<Output = StoreResult<Found>> + Send + 'static,
    {
        let wrong_store = || Error::permanent(format_args!("this needs a run on a {store_name} store"));
        let run = self.run().ok_or_else(wrong_store)?;
        let store: S = run.env.database().ok_or_else(wrong_store)?;
        let receipt = Receipt { run: run.id, key: self.key().to_owned(), turn: self.turn() };
        let given = (store.clone(), receipt.clone());
        let inquest = Box::new(move |turn| inquest(given.0.clone(), Receipt { turn, ..given.1.clone() }).boxed());
        match self.transaction().set(Begun { inquest, has_ended: false.into() }) {
            Ok(()) => Ok((run, store, receipt)),
            Err(_) => Err(Error::permanent("an attempt can have only one transaction").unsure()),
        }
    }

    fn turn(&self) -> i64 {
        2 * i64::from(self.number())
    }

    /// Whether its code has begun a transaction and not seen it end.
    pub(crate) fn has_open_transaction(&self) -> bool {
        self.transaction().get().is_some_and(|begun| !begun.has_ended.load(SeqCst))
    }

    /// For an attempt that ended with `error`: the output, if it had a transaction and that committed after all.
    pub(crate) async fn settle_transaction(&self, error: Error) -> Result<Json> {
        self.hold_inquest(self.turn() + 1, error).await
    }

    async fn hold_inquest(&self, turn: i64, error: Error) -> Result<Json> {
        let Some((run, begun)) = self.run().zip(self.transaction().get()) else { return Err(error) };
        match run.or_stick(run.env.committer.persist(|| (begun.inquest)(turn)).await).await {
            Found::Nothing => Err(error.certain()),
            found => output_in(found),
        }
    }

    async fn exactly_once<T: Value, Fut>(
        &self,
        run: &Run,
        gives_up: impl Fn() -> bool,
        transact: impl Fn() -> Fut,
    ) -> Result<T>
    where
        Fut: Future<Output = StoreResult<Tried>>,
    {
        let try_once = || async {
            match transact().await {
                Err(StoreError::Refused(why)) => Ok(Tried::Failed(Error::retryable(why))),
                Err(trouble) if gives_up() => Ok(Tried::Failed(Error::retryable(trouble))),
                tried => tried,
            }
        };
        let output = match run.or_stick(run.env.committer.persist(try_once).await).await {
            Tried::Committed(found) => output_in(found),
            Tried::Failed(error) => self.hold_inquest(self.turn(), error).await,
            Tried::Escaped => Err(Error::permanent("it must leave the transaction open").unsure()),
        };
        self.transaction().get().inspect(|begun| begun.has_ended.store(true, SeqCst));
        output?.decode().map_err(|problem| Error::permanent(problem).unsure())
    }
}

fn output_in(found: Found) -> Result<Json> {
    match found {
        Found::Output(output) => Json::parse(&output).map_err(|problem| Error::permanent(problem).unsure()),
        Found::Nothing | Found::Successor => Err(Error::retryable("a later attempt has taken over").unsure()),
    }
}

fn storable<T: Value>(output: Result<T>, limit_bytes: usize) -> Result<String> {
    let stored = Json::round_trip(&output?, limit_bytes);
    let (stored, _) =
        stored.map_err(|problem| Error::permanent(format_args!("its output cannot be stored: {problem}")))?;
    Ok(stored.text().to_owned())
}
