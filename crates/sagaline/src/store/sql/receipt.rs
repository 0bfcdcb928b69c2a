//! The row that a transactional step commits along with the application's writes.

use super::Sql;
use super::values::{args, damaged};
use crate::journal::RunId;
use crate::store::StoreResult;

#[derive(Clone)]
pub struct Receipt {
    pub run: RunId,
    pub key: String,
    pub attempt: u32,
}

pub enum Found {
    /// An earlier attempt committed, with this output.
    Output(String),
    /// None has, and once this transaction commits, no earlier one can.
    Nothing,
    /// A later attempt has been here, so this one's worker has been replaced.
    Successor,
}

impl Receipt {
    /// This waits for any other attempt's transaction to end.
    pub async fn lock(&self, sql: &mut dyn Sql) -> StoreResult<Found> {
        let lock = "INSERT INTO sagaline_receipts AS receipt VALUES ($1, $2, $3, NULL) ON CONFLICT (run, key)
                    DO UPDATE SET attempt = CASE WHEN receipt.attempt < $3 THEN $3 ELSE receipt.attempt END
                    RETURNING attempt, output";
        let found = sql
            .all(lock, &args![self.run, &*self.key, self.attempt], |row| Ok((row.int::<u32>()?, row.maybe_text()?)))
            .await?;
        Ok(match found.into_iter().next().ok_or_else(|| damaged("a receipt is missing"))? {
            (_, Some(output)) => Found::Output(output),
            (attempt, None) if attempt > self.attempt => Found::Successor,
            (_, None) => Found::Nothing,
        })
    }

    /// Whether a transaction of this attempt has committed.
    pub async fn is_there(&self, sql: &mut dyn Sql) -> StoreResult<bool> {
        let select = "SELECT 1 FROM sagaline_receipts WHERE run = $1 AND key = $2 AND attempt = $3";
        Ok(!sql.query(select, &args![self.run, &*self.key, self.attempt]).await?.is_empty())
    }

    pub async fn sign(&self, sql: &mut dyn Sql, output: &str) -> StoreResult<()> {
        // An `UPDATE` could keep a plan that scans the table, from when that was small.
        let sign =
            "INSERT INTO sagaline_receipts VALUES ($1, $2, $3, $4) ON CONFLICT (run, key) DO UPDATE SET output = $4";
        sql.execute(sign, &args![self.run, &*self.key, self.attempt, output]).await
    }
}
