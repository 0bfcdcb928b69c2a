//! Deletes ended runs, a page at a time, in the order that they were opened.

use super::Sql;
use super::values::args;
use crate::journal::{Status, Timestamp};
use crate::store::{Cursor, Prune, Reply, Resolution, StoreResult};

const RUNS_PER_PAGE: usize = 500;
/// A page ends early once its journals have this many rows.
const ROWS_PER_PAGE: i64 = 10_000;

pub async fn prune(sql: &mut dyn Sql, prune: &Prune) -> StoreResult<Reply> {
    let cutoff = |status| {
        prune.ended_before.iter().find(|(ending, _)| *ending == status).map(|(_, time)| Timestamp::from(*time))
    };
    let latest = prune.ended_before.iter().map(|(_, time)| Timestamp::from(*time)).max();
    let after = prune.after.as_ref().map_or(Ok(0), Cursor::number)?;
    // A parent opens its children again on replay, so they stay for as long as it could be resumed or repaired.
    let select = "SELECT number, created_at, status, ended_at, resolution,
                         (SELECT 1 FROM sagaline_runs parent WHERE parent.id = run.parent AND (parent.ended_at IS NULL
                              OR (parent.status = 'failed' AND coalesce(parent.resolution, 'repairing') = 'repairing'))),
                         (SELECT \"row\" FROM sagaline_journal WHERE run = run.number ORDER BY \"row\" DESC LIMIT 1)
                  FROM sagaline_runs run WHERE number > $1 ORDER BY number LIMIT $2";
    let page = sql.query(select, &args![after, RUNS_PER_PAGE]).await?;
    let (mut numbers, mut next, is_full) = (Vec::new(), None, page.len() == RUNS_PER_PAGE);
    let mut rows = 0;
    for mut row in page {
        let (number, created_at, status) = (row.int::<i64>()?, row.int::<Timestamp>()?, row.parsed()?);
        let (ended_at, resolution) = (row.maybe_int::<Timestamp>()?, row.maybe_parsed()?);
        let is_settled =
            status != Status::Failed || matches!(resolution, Some(Resolution::Repaired | Resolution::Dismissed));
        if is_settled && ended_at.is_some() && ended_at < cutoff(status) && row.maybe_int::<i64>()?.is_none() {
            numbers.push(number);
            rows += row.maybe_int::<i64>()?.unwrap_or_default();
        }
        if rows >= ROWS_PER_PAGE {
            next = Some(Cursor(number.to_string()));
            break;
        }
        // No run that was opened later has ended early enough.
        next = (is_full && Some(created_at) < latest).then(|| Cursor(number.to_string()));
    }
    let runs = numbers.len() as u32;
    if runs > 0 {
        // Another worker may be at the same page. Its rows are left to it.
        let lock = "SELECT number FROM sagaline_runs WHERE number = ANY($1) FOR UPDATE SKIP LOCKED";
        let numbers = args![sql.all(lock, &args![numbers], |row| row.int::<i64>()).await?];
        sql.execute(
            "DELETE FROM sagaline_receipts WHERE run IN (SELECT id FROM sagaline_runs WHERE number = ANY($1))",
            &numbers,
        )
        .await?;
        for table in ["journal", "signals", "published"] {
            sql.execute(&format!("DELETE FROM sagaline_{table} WHERE run = ANY($1)"), &numbers).await?;
        }
        // Nothing has delivered them, so they outlive their run.
        sql.execute("UPDATE sagaline_events SET run = NULL WHERE run IS NOT NULL AND run = ANY($1)", &numbers).await?;
        sql.execute("DELETE FROM sagaline_runs WHERE number = ANY($1)", &numbers).await?;
    }
    Ok(Reply::Pruned { runs, next })
}
