//! Starts, messages and events that are written in the application's own transaction, as rows of the inbox.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::messages::random_id;
use super::{CallError, CallErrorKind, Client, RunHandle};
use crate::journal::{Invalid, Json, Plain, RunId, Timestamp};
use crate::run::Stage;
use crate::store::sql::inbox;
use crate::store::{Reply, StoreError, Submission, Write, query_sqlite};

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// A call that is part of the application's transaction. A worker carries it out, once, if that commits.
#[derive(Clone, Debug)]
pub struct Submitted {
    client: Client,
    number: i64,
    token: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Start,
    Send,
    Publish,
}

pub(super) struct Entry {
    pub verb: Verb,
    /// With none, a message may go to a run of any.
    pub tenant: Option<String>,
    pub saga: Option<String>,
    pub key: Option<String>,
    pub run: Option<RunId>,
    pub name: Option<String>,
    pub payload: Json,
    pub options: Options,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Options {
    pub actor: Option<String>,
    pub metadata: BTreeMap<String, String>,
    pub priority: i32,
    pub not_before: Option<Timestamp>,
    pub channel_key: Option<String>,
    pub message_id: Option<String>,
    pub if_waiting: bool,
    /// SQLite gives the number of a row that was rolled back to the next, so this tells them apart.
    pub token: Option<String>,
}

pub(super) trait Submit: Sized {
    fn into_entry(self) -> Result<(Client, Entry), CallError>;

    fn into_marked_entry(self) -> Result<(Client, Entry), CallError> {
        let (client, mut entry) = self.into_entry()?;
        entry.options.token = Some(random_id(&client));
        Ok((client, entry))
    }
}

macro_rules! in_transaction {
    () => {
        /// Makes the call in your transaction on the engine's SQLite file, so that it happens only if that commits.
        pub fn in_sqlite(self, transaction: &rusqlite::Connection) -> Result<$crate::Submitted, CallError> {
            let (client, entry) = self.into_marked_entry()?;
            entry.insert_in_sqlite(client, transaction)
        }

        /// Makes the call in your transaction on the engine's database, so that it happens only if that commits.
        #[cfg(feature = "postgres")]
        pub async fn in_postgres(self, transaction: &mut sqlx::PgConnection) -> Result<$crate::Submitted, CallError> {
            let (client, entry) = self.into_marked_entry()?;
            entry.insert_in_postgres(client, transaction).await
        }
    };
}
pub(super) use in_transaction;

impl Verb {
    /// From a row's `kind`.
    pub fn of(kind: &Option<Vec<u8>>) -> Option<Self> {
        [Self::Start, Self::Send, Self::Publish]
            .into_iter()
            .find(|verb| kind.as_deref() == Some(verb.word().as_bytes()))
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Send => "send",
            Self::Publish => "publish",
        }
    }
}

impl Entry {
    pub fn new(verb: Verb, payload: Json) -> Self {
        let options = Options::default();
        Self { verb, tenant: None, saga: None, key: None, run: None, name: None, payload, options }
    }

    fn row(&self) -> Submission {
        let bytes = |text: Option<&str>| text.map(|text| text.as_bytes().to_vec());
        Submission {
            kind: bytes(Some(self.verb.word())),
            tenant: bytes(self.tenant.as_deref()),
            saga: bytes(self.saga.as_deref()),
            key: bytes(self.key.as_deref()),
            run: self.run.map(|run| run.to_string().into()),
            name: bytes(self.name.as_deref()),
            payload: bytes(Some(self.payload.text())),
            options: bytes(Some(Json::of(&self.options).text())),
            ..Submission::default()
        }
    }

    /// In a commit of the engine's own. If the engine loses its lease meanwhile, the row is not written again.
    pub async fn insert(&self, client: Client) -> Result<Submitted, CallError> {
        let committer = &client.worker().env.committer;
        committer.hold_lease(committer.worker()).await?;
        match committer.write_as(committer.worker(), Write::Submit(Box::new(self.row()))).await? {
            Reply::Submitted(number) => Ok(Submitted::new(client, self, number)),
            _ => Err(StoreError::Refused("this store has no inbox".into()).into()),
        }
    }

    pub fn insert_in_sqlite(&self, client: Client, transaction: &rusqlite::Connection) -> Result<Submitted, CallError> {
        let inserted = query_sqlite(transaction, inbox::INSERT, &inbox::columns(&self.row()))?;
        Ok(Submitted::new(client, self, inbox::number(inserted)?))
    }

    #[cfg(feature = "postgres")]
    pub async fn insert_in_postgres(
        &self,
        client: Client,
        connection: &mut sqlx::PgConnection,
    ) -> Result<Submitted, CallError> {
        let store = client.worker().env.database::<crate::store::Postgres>();
        let store = store.ok_or_else(|| CallError::invalid("this engine's store is not PostgreSQL".into()))?;
        let (row, statements) = (self.row(), &mut store.foreign_statements(connection));
        let inserted = crate::store::sql::Sql::query(statements, inbox::INSERT, &inbox::columns(&row)).await?;
        Ok(Submitted::new(client, self, inbox::number(inserted)?))
    }
}

impl Submitted {
    fn new(client: Client, entry: &Entry, number: i64) -> Self {
        Self { client, number, token: entry.options.token.clone() }
    }

    /// Its row in the inbox.
    pub fn number(&self) -> i64 {
        self.number
    }

    /// After your commit, waits until a worker has carried it out, and gives the run that it started, attached to or
    /// was sent to. It is an error if the worker rejected it, as for a key that is held with other input.
    pub async fn outcome(&self) -> Result<Option<RunHandle<Json>>, CallError> {
        let (worker, mut pause) = (self.client.worker(), Duration::from_millis(2));
        worker.inbox_filled.notify_one();
        while worker.env.stage() == Stage::Open {
            let not_there = || CallError::new(CallErrorKind::NotFound, "its transaction has not committed".into());
            let is_ours = |row: &Submission| {
                serde_json::from_slice::<Options>(row.options.as_deref().unwrap_or_default())
                    .is_ok_and(|options| options.token == self.token)
            };
            let row = worker.env.store.submission(self.number).await?.filter(is_ours).ok_or_else(not_there)?;
            let run = row.run.and_then(|run| str::from_utf8(&run).ok()?.parse().ok());
            if let Some(error) = row.error {
                let problem = format!("it was rejected: {}", Plain(&error));
                // Of the starts that are rejected, only those whose key is held name a run.
                return Err(match run.filter(|_| Verb::of(&row.kind) == Some(Verb::Start)) {
                    Some(holder) => CallError::new(CallErrorKind::KeyConflict, problem).about(holder),
                    None => CallError::invalid(problem).of_input(row.field.map(|field| Invalid::new(field, error))),
                });
            } else if row.is_done {
                let deduplicated = row.deduplicated;
                return Ok(run.map(|run| RunHandle { deduplicated, ..RunHandle::new(self.client.clone(), run) }));
            }
            worker.env.host.pause(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Err(CallError::new(CallErrorKind::ShutDown, "the engine shut down; the next worker carries it out".into()))
    }
}
