//! Runs the store's statements on a PostgreSQL connection.

use std::sync::LazyLock;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Arguments, AssertSqlSafe, PgConnection, Row, TypeInfo, ValueRef};

use super::Server;
use crate::journal::Timestamp;
use crate::store::sql::{Arg, Cell, Cells, Changes, Sql, locked, stale};
use crate::store::{StoreError, StoreResult, async_trait};

/// Whether each column of a table of `Changes` is an integer or text. An empty table cannot say.
const STATE: &str = "tttiiiiiiiiiii";
const OPENED: &str = "tttttttttii";

pub const NOW: &str = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint";

static APPLY: LazyLock<String> = LazyLock::new(|| {
    let parameters: Vec<_> = (1..=75).map(|number| format!("${number}")).collect();
    format!("SELECT sagaline_apply({})", parameters.join(", "))
});

pub struct Statements<'a> {
    pub connection: &'a mut PgConnection,
    pub server: &'a Server,
    /// Whether the session keeps prepared statements.
    pub is_direct: bool,
}

impl Statements<'_> {
    async fn fetch(&mut self, sql: &str, arguments: PgArguments) -> StoreResult<Vec<PgRow>> {
        let query = sqlx::query_with(AssertSqlSafe(self.server.schema.translate(sql)), arguments);
        Ok(query.persistent(self.is_direct).fetch_all(&mut *self.connection).await?)
    }
}

#[async_trait]
impl Sql for Statements<'_> {
    async fn query(&mut self, sql: &str, args: &[Arg<'_>]) -> StoreResult<Vec<Cells>> {
        self.fetch(sql, arguments(args)?).await?.iter().map(cells).collect()
    }

    async fn for_each(&mut self, sql: &str, rows: &[&[Arg<'_>]]) -> StoreResult<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let types: String = first.iter().map(|arg| if let Arg::Int(_) = arg { 'i' } else { 't' }).collect();
        let each = |prefix| (1..=types.len()).map(|column| format!("{prefix}{column}")).collect::<Vec<_>>().join(", ");
        let given = format!("FROM unnest({}) given ({})", each('$'), each('c'));
        let mut all = PgArguments::default();
        add_columns(&mut all, rows, &[&types])?;
        self.fetch(&sql.replace('$', "given.c").replace("FROM given", &given), all).await.map(drop)
    }

    async fn apply(&mut self, changes: &Changes<'_>) -> StoreResult<Vec<i64>> {
        let (test_now, lock_wait) = (self.server.test_now(), self.server.lock_wait_ms().to_string());
        let mut all = arguments(&[
            changes.worker.into(),
            changes.number.into(),
            changes.replies.as_str().into(),
            changes.lease_ms().into(),
            test_now.into(),
            lock_wait.into(),
            changes.routes.into(),
        ])?;
        add_columns(&mut all, &changes.changed, &["ii", STATE])?;
        add_columns(&mut all, &changes.opened, &[OPENED, STATE])?;
        add_columns(&mut all, &changes.journal, &["iiiit"])?;
        add_columns(&mut all, &changes.signals, &["iiitt"])?;
        add_columns(&mut all, &changes.published, &["itt"])?;
        add_columns(&mut all, &changes.events, &["iitttttt"])?;
        add_columns(&mut all, &changes.dispatches, &["itttii"])?;
        let numbers: Option<Vec<i64>> =
            self.fetch(&APPLY, all).await?.first().map_or(Ok(None), |row| row.try_get(0))?;
        numbers.ok_or_else(stale)
    }

    async fn now(&mut self) -> StoreResult<Timestamp> {
        if let Some(now) = self.server.test_now() {
            return Ok(now);
        }
        let now = self.fetch(NOW, PgArguments::default()).await?;
        Ok(now.first().map_or(Ok(0), |row| row.try_get::<i64, _>(0))?.into())
    }
}

fn arguments(args: &[Arg<'_>]) -> StoreResult<PgArguments> {
    let mut all = PgArguments::default();
    let added = args.iter().try_for_each(|arg| match arg {
        Arg::Int(number) => all.add(number),
        Arg::Text(text) => all.add(text.as_deref()),
        Arg::Ints(numbers) => all.add(numbers),
        Arg::Texts(texts) => all.add(texts),
    });
    added.map(|()| all).map_err(|error| StoreError::Refused(error.to_string()))
}

fn add_columns<'a>(all: &mut PgArguments, table: &[impl AsRef<[Arg<'a>]>], types: &[&str]) -> StoreResult<()> {
    let added = types.iter().flat_map(|types| types.chars()).enumerate().try_for_each(|(column, kind)| {
        let column = table.iter().map(|row| &row.as_ref()[column]);
        match kind {
            'i' => all.add(unless_all_null(column.map(|arg| if let Arg::Int(number) = arg { *number } else { None }))),
            _ => all
                .add(unless_all_null(column.map(|arg| if let Arg::Text(text) = arg { text.as_deref() } else { None }))),
        }
    });
    added.map_err(|error| StoreError::Refused(error.to_string()))
}

/// `unnest` pads a column with nulls, and the server takes in a null much more quickly than an array.
fn unless_all_null<T>(column: impl Iterator<Item = Option<T>> + Clone) -> Option<Vec<Option<T>>> {
    column.clone().any(|value| value.is_some()).then(|| column.collect())
}

fn cells(row: &PgRow) -> StoreResult<Cells> {
    let cell = |column| {
        let value = row.try_get_raw(column)?;
        Ok(match value.type_info().name() {
            _ if value.is_null() => Cell::Null,
            "INT8" => Cell::Int(row.try_get_unchecked(column)?),
            "INT4" => Cell::Int(row.try_get_unchecked::<i32, _>(column)?.into()),
            _ => Cell::Text(row.try_get_unchecked(column)?),
        })
    };
    (0..row.len()).map(cell).collect::<StoreResult<Vec<_>>>().map(Cells::from)
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        // Bad data, a broken constraint, a limit, and damage. The details are left out, since they quote values.
        let is_refusal = |code: &str| ["22", "23", "54", "XX"].contains(&code.get(..2).unwrap_or_default());
        match &error {
            sqlx::Error::Database(told) if told.code().is_some_and(|code| is_refusal(&code)) => {
                Self::Refused(told.message().into())
            }
            // A lock timeout, and a deadlock.
            sqlx::Error::Database(told) if matches!(told.code().as_deref(), Some("55P03" | "40P01")) => locked(),
            sqlx::Error::Database(told) => Self::Unavailable(told.message().into()),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_) => {
                Self::Refused(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
