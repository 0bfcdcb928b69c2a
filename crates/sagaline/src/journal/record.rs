use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Ending, Failure, Json, Kind, Letter, RunId, Timestamp, Undos};

/// An entry is one use of a verb. Entries are numbered in the order that they began.
pub(crate) type EntryId = u32;
/// A record's place in its journal.
pub(crate) type Position = u32;
pub(crate) type Name = Arc<str>;

/// The entry that stands for the run's own scope.
pub(crate) const ROOT: EntryId = 0;

/// The stored form of these is the storage format.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Record {
    Opened {
        input: Json,
        /// The entry of its parent that waits for its ending.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        awaited_by: Option<EntryId>,
    },
    /// For a step, this is also the start of its first attempt.
    Began {
        scope: EntryId,
        kind: Kind,
        name: Name,
    },
    /// An entry that begins and succeeds at once.
    Noted {
        scope: EntryId,
        kind: Kind,
        name: Name,
        value: Json,
    },
    Succeeded {
        entry: EntryId,
        #[serde(default, skip_serializing_if = "Json::is_null")]
        value: Json,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        events: Vec<Emitted>,
    },
    /// The entry failed for good, and the body was told.
    Failed {
        entry: EntryId,
        failure: Failure,
    },
    /// The body dropped the verb's future before it had an outcome.
    Dropped {
        entry: EntryId,
        failure: Failure,
    },
    AttemptStarted {
        entry: EntryId,
    },
    AttemptFailed {
        entry: EntryId,
        failure: Failure,
        retry_at: Option<Timestamp>,
        /// It has learned that no earlier attempt had its effect either.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ends_doubt: bool,
    },
    /// A deploy gave a recorded step an undo that it did not have.
    UndosAdded {
        entry: EntryId,
        undos: Undos,
    },
    UndoStarted {
        entry: EntryId,
    },
    UndoFailed {
        entry: EntryId,
        failure: Failure,
        retry_at: Option<Timestamp>,
    },
    Undone {
        entry: EntryId,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        events: Vec<Emitted>,
    },
    ChildStarted {
        entry: EntryId,
        run: RunId,
    },
    /// The run's signal of this number was a message.
    Arrived {
        signal: u32,
        letter: Letter,
    },
    /// A wait succeeds with the first messages of one of its channels.
    Received {
        entry: EntryId,
        channel: u32,
        count: u32,
    },
    /// The one-way door: from here on nothing begins in this scope or below it.
    Unwinding {
        scope: EntryId,
        cause: Failure,
    },
    Closed(Arc<Ending>),
    RepairStarted {},
    RepairEnded {},
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Emitted {
    #[serde(rename = "type")]
    pub event_type: Name,
    pub payload: Json,
}

/// Records that one run wrote in one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The row's place in its journal, from 0.
    pub number: u32,
    /// When it was handed to the committer. Stores keep whole milliseconds.
    pub at: SystemTime,
    /// A JSON array, in UTF-8. These are bytes so that a damaged row troubles only its own run.
    pub records: Vec<u8>,
    /// The CRC-32 of `records`, begun from `number`. A store keeps it and does not check it.
    pub checksum: u32,
}

impl Row {
    pub(crate) fn new(number: u32, at: SystemTime, records: Vec<u8>) -> Self {
        Self { number, at, checksum: checksum(number, &records), records }
    }

    pub(crate) fn decode(&self) -> Result<Vec<Record>, String> {
        if self.checksum != checksum(self.number, &self.records) {
            return Err(format!("row {} does not match its checksum", self.number));
        }
        serde_json::from_slice(&self.records).map_err(|error| format!("row {} cannot be read: {error}", self.number))
    }
}

fn checksum(number: u32, records: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(number);
    hasher.update(records);
    hasher.finalize()
}

/// Records on their way into rows.
#[derive(Clone, Default)]
pub(crate) struct RowBuffer(Vec<Vec<u8>>);

impl RowBuffer {
    /// A row this large takes no further record, which keeps rows far below what databases allow.
    const FULL_BYTES: usize = 256 << 10;

    pub fn push(&mut self, record: &Record) {
        let (row, separator) = match self.0.last_mut() {
            Some(row) if row.len() < Self::FULL_BYTES => (row, b','),
            _ => (self.0.push_mut(Vec::with_capacity(256)), b'['),
        };
        row.push(separator);
        serde_json::to_writer(row, record).expect("records are valid JSON");
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_rows(self, first_number: u32, at: SystemTime) -> Vec<Row> {
        let close = |(number, mut records): (u32, Vec<u8>)| {
            records.push(b']');
            Row::new(number, at, records)
        };
        (first_number..).zip(self.0).map(close).collect()
    }
}
