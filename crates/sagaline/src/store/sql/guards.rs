//! Lets one worker, of all that try, take a submission or a schedule's instant, or bring a dispatch to a run.

use std::collections::{BTreeSet, HashSet};

use super::plan::GuardId;
use super::values::{args, damaged};
use super::{Arg, Sql};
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
pub async fn lock<'a>(sql: &mut dyn Sql, guards: &[&'a Guard]) -> StoreResult<HashSet<GuardId<'a>>> {
    let (mut submissions, mut dispatches, mut ticks) = (Vec::new(), Vec::new(), BTreeSet::new());
    for guard in guards {
        match guard.id() {
            GuardId::Submission(number) => submissions.push(number),
            GuardId::Dispatch(number) => dispatches.push(number),
            GuardId::Tick(schedule, at) => drop(ticks.insert((schedule, at))),
        }
    }
    let mut open = HashSet::new();
    open.extend(lock_rows(sql, "inbox", "done_at IS NULL", submissions).await?.into_iter().map(GuardId::Submission));
    let is_open = "run IS NULL AND line + 0 IS NOT NULL";
    open.extend(lock_rows(sql, "dispatches", is_open, dispatches).await?.into_iter().map(GuardId::Dispatch));
    for (schedule, at) in ticks {
        open.extend((lock_mark(sql, "schedule", schedule).await? < at).then_some(GuardId::Tick(schedule, at)));
    }
    Ok(open)
}

/// Locks and gives those of the rows that meet the condition.
pub async fn lock_rows(sql: &mut dyn Sql, table: &str, condition: &str, numbers: Vec<i64>) -> StoreResult<Vec<i64>> {
    if numbers.is_empty() {
        return Ok(numbers);
    }
    let select = format!(
        "SELECT number FROM sagaline_{table} WHERE number = ANY($1) AND {condition} ORDER BY number FOR NO KEY UPDATE"
    );
    sql.all(&select, &args![numbers], |row| row.int()).await
}

pub async fn close(sql: &mut dyn Sql, batch: &Batch, passed: Vec<(&Guard, Option<RunId>)>) -> StoreResult<()> {
    let (now, mut submissions, mut dispatches) = (Timestamp::from(batch.at), Vec::new(), Vec::new());
    for (guard, written) in passed {
        match guard {
            Guard::Tick { schedule, at } => {
                let update = "UPDATE sagaline_marks SET at = $2 WHERE kind = 'schedule' AND name = $1 AND at < $2";
                sql.execute(update, &args![&**schedule, *at]).await?;
            }
            Guard::Submission { number, run, error, field, deduplicated } => {
                let [error, field] = [error, field].map(|text| Arg::prose(text.as_deref()));
                submissions.push(args![*number, now, run.or(written), error, field, i64::from(*deduplicated)]);
            }
            Guard::Dispatch(number) => dispatches.push(args![*number, written]),
        }
    }
    sql.execute_each("UPDATE sagaline_dispatches SET run = $2 FROM given WHERE number = $1", dispatches).await?;
    if !submissions.is_empty() {
        let update = "UPDATE sagaline_inbox SET done_at = $2, run = coalesce($3, run), error = $4, field = $5,
                                                deduplicated = $6,
                                                payload = CASE WHEN $4 IS NULL THEN 'null' ELSE payload END
                      FROM given WHERE number = $1";
        sql.execute_each(update, submissions).await?;
        let delete = "DELETE FROM sagaline_inbox WHERE number IN (
                          SELECT number FROM sagaline_inbox WHERE done_at IS NOT NULL AND error IS NULL AND done_at < $1
                          LIMIT 1000 FOR UPDATE SKIP LOCKED)";
        sql.execute(delete, &args![now.millis() - SUBMISSIONS_KEPT_MS]).await?;
    }
    Ok(())
}
