//! Builds the query for one page of a list.

use super::{Arg, Cells, Sql};
use crate::store::{Cursor, Listed, Paging, StoreError, StoreResult};

impl Cursor {
    pub(super) fn number(&self) -> StoreResult<i64> {
        self.0.parse().map_err(|_| StoreError::Refused(Self::FOREIGN.into()))
    }
}

/// Of a table that is called `listed` in the statement.
pub struct Search<'a> {
    table: &'static str,
    text: String,
    args: Vec<Arg<'a>>,
    /// One of these holds too. Each is looked for by itself, so that an index gives its rows in order.
    pub alternatives: Vec<String>,
    /// Whether an index leads to the rows that match, or to few others.
    pub is_narrow: bool,
    /// How far it looks if it is to be quick, and is not narrow.
    pub reach: i64,
}

impl<'a> Search<'a> {
    pub fn of(table: &'static str) -> Self {
        Self {
            table,
            text: "1 = 1".into(),
            args: Vec::new(),
            alternatives: Vec::new(),
            is_narrow: false,
            reach: 100_000,
        }
    }

    pub fn and(&mut self, condition: &str) {
        self.text.extend([" AND ", condition]);
    }

    pub fn and_given(&mut self, condition: &str, value: Option<impl Into<Arg<'a>>>) {
        if let Some(value) = value {
            let parameter = self.bind(value);
            self.and(&condition.replace('?', &parameter));
        }
    }

    /// Gives what stands for the value in a condition.
    pub fn bind(&mut self, value: impl Into<Arg<'a>>) -> String {
        self.args.push(value.into());
        format!("${}", self.args.len())
    }

    /// How many conditions have a value.
    pub fn given(&self) -> usize {
        self.args.len()
    }

    /// The first column of `select` is the row's number, which `read` is given.
    pub async fn page<T: Send>(
        mut self,
        sql: &mut dyn Sql,
        select: &str,
        paging: &Paging,
        read: impl Fn(i64, &mut Cells) -> StoreResult<T> + Sync,
    ) -> StoreResult<Listed<T>> {
        // No name holds U+0000, and PostgreSQL would refuse to look for one.
        if self.args.iter().any(|arg| matches!(arg, Arg::Text(Some(text)) if text.contains('\0'))) {
            return Ok(Listed::default());
        }
        let (after, ascending) = (paging.after.as_ref().map(Cursor::number).transpose()?, paging.oldest_first);
        let stop = if paging.quick && !self.is_narrow { self.stop(sql, after, ascending).await? } else { None };
        self.and_given(if ascending { "listed.number > ?" } else { "listed.number < ?" }, after);
        self.and_given(if ascending { "listed.number <= ?" } else { "listed.number >= ?" }, stop);
        if self.alternatives.is_empty() {
            self.alternatives.push("1 = 1".into());
        }
        self.alternatives.sort();
        self.alternatives.dedup();
        let (order, mut found) = (if ascending { "" } else { "DESC" }, Vec::new());
        for alternative in &self.alternatives {
            let (conditions, limit) = (&self.text, paging.limit + 1);
            let select =
                format!("{select} WHERE {conditions} AND {alternative} ORDER BY listed.number {order} LIMIT {limit}");
            found.extend(sql.all(&select, &self.args, |row| row.int().and_then(|n| Ok((n, read(n, row)?)))).await?);
        }
        found.sort_by_key(|(number, _)| if ascending { *number } else { -number });
        let next = if found.len() > paging.limit { Some(found[paging.limit - 1].0) } else { stop };
        let items = found.into_iter().take(paging.limit).map(|(_, item)| item).collect();
        Ok(Listed { items, next: next.map(|number| Cursor(number.to_string())) })
    }

    /// The last number that a quick search looks at, if the table goes on past it.
    async fn stop(&self, sql: &mut dyn Sql, after: Option<i64>, ascending: bool) -> StoreResult<Option<i64>> {
        let table = self.table;
        let ends =
            format!("SELECT (SELECT min(number) FROM sagaline_{table}), (SELECT max(number) FROM sagaline_{table})");
        let ends = sql.all(&ends, &[], |row| Ok(row.maybe_int::<i64>()?.zip(row.maybe_int::<i64>()?))).await?;
        Ok(ends.into_iter().flatten().next().and_then(|(first, last)| match ascending {
            true => Some(after.unwrap_or(first).saturating_add(self.reach)).filter(|stop| *stop < last),
            false => Some(after.unwrap_or(last).saturating_sub(self.reach)).filter(|stop| *stop > first),
        }))
    }
}
