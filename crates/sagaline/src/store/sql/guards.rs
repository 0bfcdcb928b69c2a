//! Lets one worker, of all that try, take a submission or a schedule's instant.

use std::collections::{BTreeSet, HashMap};

use super::Sql;
use super::values::{args, damaged};
use crate::journal::{RunId, Timestamp};
use crate::store::{Batch, Guard, StoreResult};

/// What came of a submission can be read for this long.
const SUBMISSIONS_KEPT_MS: i64 = 7 * 86_400_000;

/// Gives the mark's time, which starts as 0.
pub async fn lock_mark(sql: &mut dyn Sql, kind: &str, name: &str) -> StoreResult<i64> {
    let lock = "INSERT INTO sagaline_marks AS mark VALUES ($1, $2, 0) ON CONFLICT (kind, name) DO UPDATE SET at = mark.at RETURNING at";
    sql.all(lock, &args![kind, name], |row| row.int()).await?.pop().ok_or_else(|| damaged("a mark is missing"))
}

/// Gives those that nobody has passed.
pub async fn lock<'a>(sql: &mut dyn Sql, guards: &[&'a Guard]) -> StoreResult<Vec<&'a Guard>> {
    let ids = || guards.iter().map(|guard| guard.id());
    let numbers: Vec<_> = ids().filter_map(|(number, schedule)| schedule.is_none().then_some(number)).collect();
    let mut pending = Vec::new();
    if !numbers.is_empty() {
        let select = "SELECT number FROM sagaline_inbox WHERE number = ANY($1) AND done_at IS NULL ORDER BY number FOR NO KEY UPDATE";
        pending = sql.all(select, &args![numbers], |row| row.int::<i64>()).await?;
    }
    let mut last_ticks = HashMap::new();
    for schedule in ids().filter_map(|(_, schedule)| schedule).collect::<BTreeSet<_>>() {
        last_ticks.insert(schedule, lock_mark(sql, "schedule", schedule).await?);
    }
    let is_open = |guard: &&Guard| match guard.id() {
        (number, None) => pending.binary_search(&number).is_ok(),
        (at, Some(schedule)) => last_ticks[schedule] < at,
    };
    Ok(guards.iter().copied().filter(is_open).collect())
}

pub async fn close(sql: &mut dyn Sql, batch: &Batch, passed: Vec<(&Guard, Option<RunId>)>) -> StoreResult<()> {
    let (now, mut has_submissions) = (Timestamp::from(batch.at), false);
    for (guard, written) in passed {
        match guard {
            Guard::Tick { schedule, at } => {
                let update = "UPDATE sagaline_marks SET at = $2 WHERE kind = 'schedule' AND name = $1 AND at < $2";
                sql.execute(update, &args![&**schedule, *at]).await?;
            }
            Guard::Submission { number, run, error } => {
                let update = "UPDATE sagaline_inbox SET done_at = $2, run = coalesce($3, run), error = $4,
                                                        payload = CASE WHEN $4 IS NULL THEN 'null' ELSE payload END
                              WHERE number = $1";
                let error = error.as_ref().map(|error| error.replace('\0', "\\0"));
                sql.execute(update, &args![*number, now, run.or(written), error]).await?;
                has_submissions = true;
            }
        }
    }
    if has_submissions {
        let delete = "DELETE FROM sagaline_inbox WHERE number IN (
                          SELECT number FROM sagaline_inbox WHERE done_at IS NOT NULL AND error IS NULL AND done_at < $1
                          LIMIT 1000 FOR UPDATE SKIP LOCKED)";
        sql.execute(delete, &args![now.millis() - SUBMISSIONS_KEPT_MS]).await?;
    }
    Ok(())
}
