//! The row that a transactional step commits along with the application's writes.

use super::Sql;
use super::values::{args, damaged};
use crate::journal::RunId;
use crate::store::StoreResult;

#[derive(Clone)]
pub struct Receipt {
    pub run: RunId,
    pub key: String,
    /// Twice the attempt's number, and one more for whoever gives that attempt up.
    pub turn: i64,
}

pub enum Found {
    /// An earlier attempt committed, with this output.
    Output(String),
    /// None has, and once this transaction commits, no earlier one can.
    Nothing,
    /// This attempt has been given up, or its worker replaced.
    Successor,
}

impl Receipt {
    /// This waits for any other attempt's transaction to end.
    pub async fn lock(&self, sql: &mut dyn Sql) -> StoreResult<Found> {
        let lock = "INSERT INTO sagaline_receipts AS receipt VALUES ($1, $2, $3, NULL) ON CONFLICT (run, key)
                    DO UPDATE SET turn = CASE WHEN receipt.turn < $3 THEN $3 ELSE receipt.turn END
                    RETURNING turn, output";
        let found = sql
            .all(lock, &args![self.run, &*self.key, self.turn], |row| Ok((row.int::<i64>()?, row.maybe_text()?)))
            .await?;
        Ok(match found.into_iter().next().ok_or_else(|| damaged("a receipt is missing"))? {
            (_, Some(output)) => Found::Output(output),
            (turn, None) if turn > self.turn => Found::Successor,
            (_, None) => Found::Nothing,
        })
    }

    /// Whether a transaction of this attempt has committed.
    pub async fn is_there(&self, sql: &mut dyn Sql) -> StoreResult<bool> {
        let select = "SELECT 1 FROM sagaline_receipts WHERE run = $1 AND key = $2 AND turn = $3";
        Ok(!sql.query(select, &args![self.run, &*self.key, self.turn]).await?.is_empty())
    }

    /// Says whether the receipt was still there. If not, the step's code has rolled back its transaction.
    pub async fn sign(&self, sql: &mut dyn Sql, output: &str) -> StoreResult<bool> {
        // An `UPDATE` could keep a plan that scans the table, from when that was small.
        let sign = "INSERT INTO sagaline_receipts AS receipt VALUES ($1, $2, $3, NULL) ON CONFLICT (run, key)
                    DO UPDATE SET output = $4 WHERE receipt.turn = $3 RETURNING octet_length(output)";
        Ok(sql.int::<i64>(sign, &args![self.run, &*self.key, self.turn, output]).await?.is_some())
    }
}
