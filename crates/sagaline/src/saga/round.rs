use std::marker::PhantomData;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::{Branch, Cx, Error, Result, Value};
use crate::journal::{Address, Json, Plain, Want};

/// Branches whose results callers report from outside, by the run, the round's key and the branch's name.
///
/// Make the round, tell the outside world its key in a step, and give it to [`Fork::outside`](crate::Fork::outside).
/// Callers use [`RunHandle::round`](crate::RunHandle::round). It serializes as `{"roundKey", "branchCount"}`.
#[must_use = "nothing waits for a round until it is in a fork"]
pub struct Round<T> {
    key: String,
    branches: Vec<String>,
    result: PhantomData<fn() -> T>,
}

/// What a caller said of an outside branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Report {
    /// Its result.
    Result(Json),
    /// A result that someone gave in place of whoever should have.
    Substitute(Json),
    /// It failed, with this message.
    Failed(String),
    /// It was cancelled, for this reason.
    Cancelled(String),
}

impl<A: Send + Sync + 'static> Cx<A> {
    /// Makes a round with a random key, which is the same on every replay.
    pub fn round<T>(&mut self, branches: impl IntoIterator<Item = impl ToString>) -> Result<Round<T>> {
        let key = self.uuid().to_string();
        self.round_with_key(key, branches)
    }

    /// Makes a round with a key of your own, which callers can know in advance. A run can use a key only once.
    pub fn round_with_key<T>(
        &mut self,
        key: impl Into<String>,
        branches: impl IntoIterator<Item = impl ToString>,
    ) -> Result<Round<T>> {
        let (key, limits) = (key.into(), &self.scope.run.env.limits);
        let branches = branches.into_iter().take(limits.fork_branches.saturating_add(1));
        let branches: Vec<_> = branches.map(|name| name.to_string()).collect();
        limits.check_name("round key", &key).map_err(Error::permanent)?;
        self.scope.round(&key, &branches).map_err(Error::of)?;
        Ok(Round { key, branches, result: PhantomData })
    }
}

impl<T: Value> Round<T> {
    /// What callers name the round by.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn into_branches<'a, A: Send + Sync + 'static>(self) -> impl Iterator<Item = Branch<'a, A, T>> {
        let round: crate::journal::Name = self.key.into();
        self.branches.into_iter().map(move |name| {
            let address = Address::Report { round: round.clone(), branch: name.as_str().into() };
            Branch::new(name, |cx| await_report(cx, address))
        })
    }
}

async fn await_report<A, T: Value>(cx: Cx<A>, address: Address) -> Result<T> {
    let report = cx.scope.receive([address].into(), Want::Exactly(1), None, |_, reports| reports[0].decode());
    match report.await.map_err(Error::of)? {
        // There can be no second report, so a wrong one fails its branch where a wrong message makes a run stuck.
        Some(Report::Result(value) | Report::Substitute(value)) => {
            value.decode().map_err(|problem| Error::permanent(format_args!("its report does not decode: {problem}")))
        }
        Some(Report::Failed(message)) => Err(Error::permanent(message)),
        Some(Report::Cancelled(reason)) => Err(Error::of(cx.scope.stop(&reason))),
        None => Err(Error::permanent("it had no report")),
    }
}

impl<T> Serialize for Round<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut round = serializer.serialize_struct("Round", 2)?;
        round.serialize_field("roundKey", &self.key)?;
        round.serialize_field("branchCount", &self.branches.len())?;
        round.end()
    }
}

impl<T> std::fmt::Debug for Round<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Round({})", Plain(&self.key))
    }
}
