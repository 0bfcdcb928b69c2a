//! Every statement that writes. The caller holds the transaction.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, params};

use super::columns::{millis, parsed};
use crate::journal::{Json, RunId, Status, Timestamp};
use crate::store::{
    Batch, Change, Claim, Departure, NewRun, NewSignal, Reply, RunWrite, StoreError, StoreResult, WorkerId, Write,
};

pub fn register(db: &Connection, worker: WorkerId, lease: Duration, now: Timestamp) -> StoreResult<()> {
    db.execute(
        "INSERT INTO sagaline_workers (id, expires_at) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET expires_at = ?2",
        params![worker, Timestamp::deadline(now.into(), lease).millis()],
    )?;
    Ok(())
}

/// Says whether the worker is gone now.
pub fn remove(db: &Connection, worker: WorkerId, why: Departure, now: Timestamp) -> StoreResult<bool> {
    let row = db
        .query_row("SELECT expires_at, suspect FROM sagaline_workers WHERE id = ?1", [worker], |row| row.try_into())
        .optional()?;
    let Some((expires_at, suspect)): Option<(i64, Option<String>)> = row else { return Ok(true) };
    if why == Departure::Expired && expires_at > now.millis() {
        return Ok(false);
    }
    db.execute(
        "UPDATE sagaline_runs
         SET owner = NULL, wake_at = ?2, status = iif(ended_at IS NULL, 'queued', status),
             crashes = crashes + ?3, crashes_alone = crashes_alone + (?3 AND id IS ?4)
         WHERE status <> 'completed' AND status IN ('running', 'failed') AND owner = ?1",
        params![worker, now.millis(), why != Departure::Left, suspect],
    )?;
    db.execute("DELETE FROM sagaline_workers WHERE id = ?1", [worker])?;
    Ok(true)
}

pub fn commit(db: &Connection, batch: &Batch, now: Timestamp) -> StoreResult<Vec<Reply>> {
    let last: Option<i64> = db
        .prepare_cached("SELECT batch FROM sagaline_workers WHERE id = ?1")?
        .query_row([batch.worker], |row| row.get(0))
        .optional()?;
    if last == Some(batch.number) {
        return replies_again(db, batch);
    } else if last != Some(batch.number - 1) {
        return Err(StoreError::Fenced);
    }
    let writer = Writer { db, worker: batch.worker, now: now.millis() };
    let replies = batch.writes.iter().map(|write| writer.apply(write)).collect::<StoreResult<Vec<_>>>()?;
    let notable: Vec<_> = replies.iter().enumerate().filter(|(_, reply)| **reply != Reply::Done).collect();
    writer.execute(
        "UPDATE sagaline_workers SET batch = ?2, replies = ?3, expires_at = ?4 WHERE id = ?1",
        params![
            batch.worker,
            batch.number,
            Json::of(&notable).text(),
            Timestamp::deadline(now.into(), batch.lease).millis()
        ],
    )?;
    Ok(replies)
}

fn replies_again(db: &Connection, batch: &Batch) -> StoreResult<Vec<Reply>> {
    let stored: String =
        db.query_row("SELECT replies FROM sagaline_workers WHERE id = ?1", [batch.worker], |row| row.get(0))?;
    // The batch was applied, so it cannot be refused. A worker that cannot learn how it went has to start over.
    let notable: Vec<(usize, Reply)> = Json::parse(&stored).map_err(|_| StoreError::Fenced)?;
    let mut replies = vec![Reply::Done; batch.writes.len()];
    for (index, reply) in notable {
        *replies.get_mut(index).ok_or(StoreError::Fenced)? = reply;
    }
    Ok(replies)
}

struct Writer<'a> {
    db: &'a Connection,
    worker: WorkerId,
    now: i64,
}

impl Writer<'_> {
    fn apply(&self, write: &Write) -> StoreResult<Reply> {
        match write {
            Write::Run(write) => self.write_run(write),
            Write::Claim { sagas, limit } => self.claim(sagas, *limit),
            Write::Signal(signal) => self.signal(signal),
            Write::Publish { run, name, value } => self.execute(
                "INSERT INTO sagaline_published SELECT number, ?2, ?3 FROM sagaline_runs WHERE id = ?1
                 ON CONFLICT DO UPDATE SET value = ?3",
                params![run.to_string(), name, value],
            ),
            Write::Resume(run) => self.update(
                *run,
                "UPDATE sagaline_runs SET status = 'queued', reason = NULL, wake_at = ?2, crashes = 0, crashes_alone = 0
                 WHERE id = ?1 AND status = 'stuck'",
                &self.now,
            ),
            Write::RetryStuck { sagas, of_the_departed } => self.execute(
                "UPDATE sagaline_runs SET status = 'queued', reason = NULL, wake_at = ?2
                 WHERE status <> 'completed' AND status = 'stuck' AND saga IN (SELECT value FROM json_each(?1))
                   AND NOT (?3 AND stuck_by IN (SELECT id FROM sagaline_workers))",
                params![Json::of(sagas).text(), self.now, of_the_departed],
            ),
            Write::Repair(run) => self.update(
                *run,
                "UPDATE sagaline_runs
                 SET resolution = 'repairing', reason = NULL, wake_at = ?2, crashes = 0, crashes_alone = 0
                 WHERE id = ?1 AND status = 'failed' AND coalesce(resolution, 'repairing') = 'repairing'",
                &self.now,
            ),
            Write::Dismiss { run, note } => self.update(
                *run,
                "UPDATE sagaline_runs SET resolution = 'dismissed', reason = ?2
                 WHERE id = ?1 AND status = 'failed' AND resolution IS NULL",
                note,
            ),
            Write::Suspect(run) => self.execute(
                "UPDATE sagaline_workers SET suspect = ?2 WHERE id = ?1",
                params![self.worker, run.map(|run| run.to_string())],
            ),
            Write::Acquit(run) => {
                let id = run.to_string();
                self.execute("UPDATE sagaline_runs SET crashes = 0, crashes_alone = 0 WHERE id = ?1", [&id])?;
                self.execute(
                    "UPDATE sagaline_workers SET suspect = NULL WHERE id = ?1 AND suspect = ?2",
                    params![self.worker, id],
                )
            }
        }
    }

    fn write_run(&self, write: &RunWrite) -> StoreResult<Reply> {
        let id = write.run.to_string();
        let (number, signals) = match &write.open {
            Some(run) if self.insert(&id, run)? => (self.db.last_insert_rowid(), 0),
            Some(run) => return self.holder(&id, run).map(Reply::Duplicate),
            None => self.owned(&id)?,
        };
        if write.if_signals.is_some_and(|seen| seen != signals) {
            return Ok(Reply::Signalled);
        }
        for row in &write.rows {
            let records = str::from_utf8(&row.records).map_err(|error| StoreError::Refused(error.to_string()))?;
            let values = params![number, row.number, millis(row.at), row.checksum, records];
            self.execute("INSERT INTO sagaline_journal VALUES (?1, ?2, ?3, ?4, ?5)", values)?;
        }
        for event in &write.events {
            let values = params![number, self.now, event.id, event.event_type, event.payload.text()];
            self.execute("INSERT INTO sagaline_events VALUES (NULL, ?1, ?2, ?3, ?4, ?5)", values)?;
        }
        if let Some(change) = &write.change {
            self.let_go(number, change)?;
        }
        write.then.iter().try_for_each(|follow_up| self.apply(follow_up).map(drop))?;
        Ok(Reply::Done)
    }

    fn insert(&self, id: &str, run: &NewRun) -> StoreResult<bool> {
        let metadata = (!run.metadata.is_empty()).then(|| Json::of(&run.metadata));
        let mut insert = self.db.prepare_cached(
            "INSERT INTO sagaline_runs
                 (id, saga, tenant, key, actor, metadata, rerun_of, parent, owner, created_at, status)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 'running') ON CONFLICT DO NOTHING",
        )?;
        let [rerun_of, parent] = [run.rerun_of, run.parent].map(|link| link.map(|run| run.to_string()));
        let NewRun { saga, tenant, key, actor, .. } = run;
        let metadata = metadata.as_ref().map(Json::text);
        let values = params![id, saga, tenant, key, actor, metadata, rerun_of, parent, self.worker, self.now];
        Ok(insert.execute(values)? == 1)
    }

    fn holder(&self, id: &str, run: &NewRun) -> StoreResult<RunId> {
        let mut select = self.db.prepare_cached(
            "SELECT id FROM sagaline_runs WHERE id = ?1 UNION ALL
             SELECT id FROM sagaline_runs WHERE key = ?2 AND saga = ?3 AND tenant = ?4 AND released = 0",
        )?;
        Ok(select.query_row(params![id, run.key, run.saga, run.tenant], |row| parsed(row, 0))?)
    }

    /// The run's number, and how many signals it has.
    fn owned(&self, id: &str) -> StoreResult<(i64, u32)> {
        self.db
            .prepare_cached("SELECT number, signals FROM sagaline_runs WHERE id = ?1 AND owner = ?2")?
            .query_row(params![id, self.worker], |row| row.try_into())
            .optional()?
            .ok_or_else(|| StoreError::Refused("the worker does not own the run".into()))
    }

    fn let_go(&self, number: i64, change: &Change) -> StoreResult<Reply> {
        let release = "UPDATE sagaline_runs SET owner = NULL, status = iif(ended_at IS NULL, ?2, status), wake_at = ?3
                       WHERE number = ?1";
        match change {
            Change::Queue(at) => self.execute(release, params![number, "queued", millis(*at)]),
            Change::Park(until) => self.execute(release, params![number, "parked", until.map(millis)]),
            Change::Stick(reason) => self.execute(
                "UPDATE sagaline_runs
                 SET owner = NULL, wake_at = NULL, status = iif(ended_at IS NULL, 'stuck', status), reason = ?2,
                     resolution = NULL, stuck_by = owner
                 WHERE number = ?1",
                params![number, reason],
            ),
            // SQLite rewrites every index whose columns are named, so this leaves `released` out.
            Change::Close(Status::Completed) => self.execute(
                "UPDATE sagaline_runs SET owner = NULL, wake_at = NULL, status = 'completed', ended_at = ?2
                 WHERE number = ?1",
                [number, self.now],
            ),
            Change::Close(status) => self.execute(
                "UPDATE sagaline_runs SET owner = NULL, wake_at = NULL, status = ?3, ended_at = ?2, released = number
                 WHERE number = ?1",
                params![number, self.now, status.as_str()],
            ),
            Change::EndRepair { repaired } => self.execute(
                "UPDATE sagaline_runs SET owner = NULL, wake_at = NULL, resolution = iif(?2, 'repaired', NULL)
                 WHERE number = ?1",
                params![number, repaired],
            ),
        }
    }

    fn claim(&self, sagas: &[String], limit: usize) -> StoreResult<Reply> {
        let mut select = self.db.prepare_cached(
            "SELECT wake_at, number FROM sagaline_runs WHERE owner IS NULL AND saga = ?1 AND wake_at <= ?2
             ORDER BY wake_at LIMIT ?3",
        )?;
        let mut due: Vec<(i64, i64)> = Vec::new();
        for saga in sagas {
            for row in select.query_map(params![saga, self.now, limit as i64], |row| row.try_into())? {
                due.push(row?);
            }
        }
        due.sort_unstable();
        let mut take = self.db.prepare_cached(
            "UPDATE sagaline_runs SET owner = ?2, wake_at = NULL, status = iif(ended_at IS NULL, 'running', status)
             WHERE number = ?1 RETURNING id, crashes, crashes_alone",
        )?;
        let claims = due.into_iter().take(limit).map(|(_, number)| {
            take.query_row([number, self.worker], |row| {
                Ok(Claim { run: parsed(row, 0)?, crashes: row.get(1)?, crashes_alone: row.get(2)? })
            })
        });
        Ok(Reply::Claimed(claims.collect::<Result<_, _>>()?))
    }

    fn signal(&self, signal: &NewSignal) -> StoreResult<Reply> {
        let mut select = self.db.prepare_cached(
            "SELECT number, signals, status, messages,
                    EXISTS (SELECT 1 FROM sagaline_signals signal WHERE signal.run = run.number AND signal.id = ?2)
             FROM sagaline_runs run WHERE id = ?1",
        )?;
        let found = select.query_row(params![signal.run.to_string(), signal.id], |row| {
            Ok((
                row.get::<_, i64>(0)?,
                row.get::<_, u32>(1)?,
                parsed::<Status>(row, 2)?,
                row.get::<_, u32>(3)?,
                row.get(4)?,
            ))
        });
        let (number, count, status) = match found.optional()? {
            None => return Ok(Reply::NoRun),
            Some((.., true)) => return Ok(Reply::Duplicate(signal.run)),
            Some((_, _, status, ..)) if status.is_ended() => return Ok(Reply::WrongStatus(status)),
            Some((.., messages, _)) if signal.limit.is_some_and(|limit| messages >= limit) => return Ok(Reply::Full),
            Some((number, count, status, ..)) => (number, count + 1, status),
        };
        let wakes = status != Status::Stuck && (status != Status::Queued || signal.limit.is_none());
        self.execute(
            "UPDATE sagaline_runs SET signals = ?2, messages = messages + ?5, wake_at = iif(?4, min(coalesce(wake_at, ?3), ?3), wake_at)
             WHERE number = ?1",
            params![number, count, self.now, wakes, signal.limit.is_some()],
        )?;
        let values = params![number, count, self.now, signal.id, signal.body];
        self.execute("INSERT INTO sagaline_signals VALUES (?1, ?2, ?3, ?4, ?5)", values)
    }

    /// Runs an update of the run `?1` that has one more parameter and may match nothing.
    fn update(&self, run: RunId, sql: &str, second: &dyn rusqlite::ToSql) -> StoreResult<Reply> {
        match self.db.prepare_cached(sql)?.execute(params![run.to_string(), second])? {
            0 => self.why_not(run),
            _ => Ok(Reply::Done),
        }
    }

    fn why_not(&self, run: RunId) -> StoreResult<Reply> {
        let mut select = self.db.prepare_cached("SELECT status FROM sagaline_runs WHERE id = ?1")?;
        let status = select.query_row([run.to_string()], |row| parsed(row, 0)).optional()?;
        Ok(status.map_or(Reply::NoRun, Reply::WrongStatus))
    }

    fn execute(&self, sql: &str, values: impl Params) -> StoreResult<Reply> {
        self.db.prepare_cached(sql)?.execute(values)?;
        Ok(Reply::Done)
    }
}
