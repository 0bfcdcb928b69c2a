//! Appends to the inbox, and reads it.

use super::values::{args, damaged};
use super::{Arg, Cells, Sql};
use crate::store::{StoreResult, Submission};

pub const INSERT: &str = "INSERT INTO sagaline_inbox (kind, tenant, saga, key, run, name, payload, options)
                          VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING number";
const SUBMISSION: &str =
    "number, kind, tenant, saga, key, run, name, payload, options, done_at, error, field, deduplicated";

/// For `INSERT`.
pub fn columns(row: &Submission) -> [Arg<'_>; 8] {
    let Submission { kind, tenant, saga, key, run, name, payload, options, .. } = row;
    [kind, tenant, saga, key, run, name, payload, options]
        .map(|text| Arg::Text(text.as_deref().map(String::from_utf8_lossy)))
}

/// From what `INSERT` gave.
pub fn number(mut inserted: Vec<Cells>) -> StoreResult<i64> {
    inserted.pop().ok_or_else(|| damaged("the inbox took no row"))?.int()
}

pub async fn pending(sql: &mut dyn Sql, sagas: &[String]) -> StoreResult<Vec<Submission>> {
    let select = format!(
        "SELECT {SUBMISSION} FROM sagaline_inbox WHERE done_at IS NULL AND (saga IS NULL OR saga = ANY($1)) ORDER BY number LIMIT 256"
    );
    sql.all(&select, &[Arg::texts(sagas)], submitted).await
}

pub async fn submission(sql: &mut dyn Sql, number: i64) -> StoreResult<Option<Submission>> {
    Ok(sql
        .all(&format!("SELECT {SUBMISSION} FROM sagaline_inbox WHERE number = $1"), &args![number], submitted)
        .await?
        .pop())
}

/// Any program may have written it, so its text is handed on unchecked.
fn submitted(row: &mut Cells) -> StoreResult<Submission> {
    let number = row.int()?;
    let mut texts = [const { None }; 8];
    for text in &mut texts {
        *text = row.maybe_bytes()?;
    }
    let [kind, tenant, saga, key, run, name, payload, options] = texts;
    let (is_done, error) = (row.maybe_int::<i64>()?.is_some(), row.maybe_text()?);
    let (field, deduplicated) = (row.maybe_text()?, row.flag()?);
    Ok(Submission { number, kind, tenant, saga, key, run, name, payload, options, is_done, error, field, deduplicated })
}
