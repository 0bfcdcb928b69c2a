//! Runs as text, to be replayed elsewhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CallError, RunHandle};
use crate::journal::{Json, RunId, Timestamp};
use crate::store::{Loaded, StoreError};

#[derive(Serialize, Deserialize)]
pub(crate) struct Exported {
    pub id: RunId,
    pub saga: String,
    pub tenant: String,
    pub actor: Option<String>,
    pub metadata: BTreeMap<String, String>,
    pub exported_at: Timestamp,
    pub records: Vec<Json>,
    pub signals: Vec<Json>,
}

impl<O> RunHandle<O> {
    /// The run with its journal and all of its values, as a line of JSON for [`testing::replay`](crate::testing::replay).
    pub async fn export(&self) -> Result<String, CallError> {
        let env = &self.client.worker().env;
        let loaded = env.store.load(vec![self.id]).await?.pop();
        let Loaded { info, rows, signals } = loaded.unwrap_or(Err(StoreError::Refused("it is missing".into())))?;
        let rows: Result<Vec<_>, _> = rows.iter().map(|row| row.decode()).collect();
        let signals: Result<_, _> = signals.iter().map(|body| serde_json::from_slice(body)).collect();
        let exported = Exported {
            id: self.id,
            saga: info.saga,
            tenant: info.tenant,
            actor: info.actor,
            metadata: info.metadata,
            exported_at: env.now(),
            records: rows.map_err(|problem| self.unreadable(problem))?.iter().flatten().map(Json::of).collect(),
            signals: signals.map_err(|problem| self.unreadable(problem))?,
        };
        // Raw values may hold line breaks, but only between their tokens.
        Ok(Json::of(&exported).text().replace(['\n', '\r'], " ") + "\n")
    }
}
