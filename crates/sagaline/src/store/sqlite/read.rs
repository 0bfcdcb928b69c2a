//! Reads of what belongs to one run or one worker.

use rusqlite::{Connection, Params, params};

use super::columns::{bytes, converted, parsed, time};
use super::liveness::Liveness;
use crate::journal::{Json, RunId, Timestamp};
use crate::store::{Departure, Event, Loaded, Row, Rows, StoreError, StoreResult, Survey, WorkerId};

/// The rows of a table that belong to the run `?1`.
macro_rules! of_run {
    ($select:literal, $rest:literal) => {
        concat!($select, " WHERE run = (SELECT number FROM sagaline_runs WHERE id = ?1) ", $rest)
    };
}

pub fn journal(db: &Connection, run: RunId, which: Rows) -> StoreResult<Vec<Row>> {
    let sql = match which {
        Rows::All => of_run!("SELECT row, at, records, checksum FROM sagaline_journal", "ORDER BY row"),
        Rows::First => of_run!("SELECT row, at, records, checksum FROM sagaline_journal", "ORDER BY row LIMIT 1"),
        Rows::Last => of_run!("SELECT row, at, records, checksum FROM sagaline_journal", "ORDER BY row DESC LIMIT 1"),
    };
    all(db, sql, [run.to_string()], |row| {
        Ok(Row { number: row.get(0)?, at: time(row.get(1)?), records: bytes(row, 2)?, checksum: row.get(3)? })
    })
}

pub fn signals(db: &Connection, run: RunId, skip: u32) -> StoreResult<Vec<Vec<u8>>> {
    let sql = of_run!("SELECT body FROM sagaline_signals", "AND number > ?2 ORDER BY number");
    all(db, sql, params![run.to_string(), skip], |row| bytes(row, 0))
}

pub fn published(db: &Connection, run: RunId, name: &str) -> StoreResult<Option<Vec<u8>>> {
    let sql = of_run!("SELECT value FROM sagaline_published", "AND name = ?2");
    Ok(all(db, sql, params![run.to_string(), name], |row| bytes(row, 0))?.pop())
}

pub fn events(db: &Connection, run: RunId) -> StoreResult<Vec<Event>> {
    all(db, of_run!("SELECT id, type, payload FROM sagaline_events", "ORDER BY number"), [run.to_string()], |row| {
        let payload = converted(row, 2, Json::parse)?.unwrap_or_default();
        Ok(Event { id: row.get(0)?, event_type: row.get(1)?, payload })
    })
}

pub fn load(db: &Connection, runs: &[RunId]) -> StoreResult<Vec<StoreResult<Loaded>>> {
    let load = |&run: &RunId| {
        let info = super::list::by_id(db, &[run])?.pop().ok_or_else(|| StoreError::Refused("it is missing".into()))?;
        Ok(Loaded { info, rows: journal(db, run, Rows::All)?, signals: signals(db, run, 0)? })
    };
    let keep_refusals = |loaded| match loaded {
        Err(StoreError::Unavailable(why)) => Err(StoreError::Unavailable(why)),
        loaded => Ok(loaded),
    };
    runs.iter().map(load).map(keep_refusals).collect()
}

pub fn survey(
    db: &Connection,
    liveness: &Liveness,
    worker: WorkerId,
    sagas: &[String],
    now: Timestamp,
) -> StoreResult<Survey> {
    let mut due = Vec::new();
    for saga in sagas {
        let soonest = "SELECT wake_at FROM sagaline_runs WHERE owner IS NULL AND saga = ?1 AND wake_at IS NOT NULL
                       ORDER BY wake_at LIMIT 1";
        due.extend(all(db, soonest, [saga], |row| row.get::<_, i64>(0))?);
    }
    let signalled = "SELECT id, signals FROM sagaline_runs WHERE owner = ?1 AND wake_at IS NOT NULL";
    let others = "SELECT id, expires_at <= ?2 FROM sagaline_workers WHERE id <> ?1";
    let others: Vec<(WorkerId, bool)> = all(db, others, [worker, now.millis()], |row| row.try_into())?;
    let departure = |(other, expired)| match liveness.has_died(other) {
        true => Some((other, Departure::Died)),
        false => bool::then_some(expired, (other, Departure::Expired)),
    };
    Ok(Survey {
        due_in: due.into_iter().min().map(|wake_at| Timestamp::from(wake_at).since(now)),
        signalled: all(db, signalled, [worker], |row| Ok((parsed(row, 0)?, row.get(1)?)))?,
        others: others.iter().map(|(other, _)| *other).collect(),
        gone: others.into_iter().filter_map(departure).collect(),
    })
}

pub fn all<T>(
    db: &Connection,
    sql: &str,
    values: impl Params,
    convert: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> StoreResult<Vec<T>> {
    Ok(db.prepare_cached(sql)?.query_map(values, convert)?.collect::<Result<_, _>>()?)
}
