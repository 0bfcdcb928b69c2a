//! Reads events, and keeps the routes.

use super::search::Search;
use super::values::{args, damaged};
use super::{Cells, Sql};
use crate::journal::{Json, RunId};
use crate::store::{Event, EventFilter, EventInfo, Listed, StoreResult, StoredRoutes};

pub const COLUMNS: &str = "id, of_run, tenant, type, actor, at, traceparent";

/// Reads `COLUMNS`, and leaves the payload null.
pub fn event(row: &mut Cells) -> StoreResult<Event> {
    let (id, of_run) = (row.text()?, row.flag()?);
    Ok(Event {
        run: run_in(&id).filter(|_| of_run),
        id,
        tenant: row.text()?,
        event_type: row.text()?,
        actor: row.maybe_text()?,
        time: row.time()?,
        traceparent: row.maybe_text()?,
        payload: Json::default(),
    })
}

fn run_in(event_id: &str) -> Option<RunId> {
    event_id.get(..uuid::fmt::Hyphenated::LENGTH)?.parse().ok()
}

/// The column of that name. A UUID's version is among these bits, so it is 0 for no run.
pub fn of_run(run: Option<RunId>) -> i64 {
    run.map_or(0, |run| run.0.as_u64_pair().0 as i64)
}

pub fn payload(row: &mut Cells) -> StoreResult<Json> {
    Json::parse(&row.text()?).map_err(damaged)
}

pub async fn list(sql: &mut dyn Sql, filter: &EventFilter) -> StoreResult<Listed<EventInfo>> {
    let mut all = Search::of("events");
    all.and_given("number = ?", filter.number);
    let of_runs = "SELECT number FROM sagaline_events WHERE of_run <> 0 AND of_run =";
    if let Some(id) = filter.id.as_deref() {
        let (run, id) = (all.bind(of_run(run_in(id))), all.bind(id));
        let of_no_run = "SELECT number FROM sagaline_events WHERE of_run = 0";
        all.and(&format!("number IN ({of_no_run} AND id = {id} UNION ALL {of_runs} {run} AND id = {id})"));
    }
    if let Some(id) = filter.run {
        let (run, id) = (all.bind(of_run(Some(id))), all.bind(id));
        all.and(&format!("number IN ({of_runs} {run} AND id > {id} AND id < {id} || '.')"));
    }
    all.is_narrow = all.given() > 0;
    all.and_given("type = ?", filter.event_type.as_deref());
    all.and_given("tenant = ?", filter.tenant.as_deref());
    all.and_given("at >= ?", filter.from);
    all.and_given("at < ?", filter.before);
    let select = format!("SELECT number, {COLUMNS}, octet_length(payload) FROM sagaline_events listed");
    all.page(sql, &select, &filter.paging, |number, row| {
        Ok(EventInfo { number, event: event(row)?, bytes: row.int()? })
    })
    .await
}

pub async fn payloads(sql: &mut dyn Sql, numbers: Vec<i64>) -> StoreResult<Vec<(i64, Json)>> {
    let select = "SELECT number, payload FROM sagaline_events WHERE number = ANY($1)";
    sql.all(select, &args![numbers], |row| Ok((row.int()?, payload(row)?))).await
}

pub async fn routes(sql: &mut dyn Sql) -> StoreResult<StoredRoutes> {
    let read = |row: &mut Cells| Ok(StoredRoutes { version: row.int()?, document: row.text()? });
    let found = sql.all("SELECT version, document FROM sagaline_routes", &[], read).await?.pop();
    found.ok_or_else(|| damaged("the routes are missing"))
}

pub async fn routes_version(sql: &mut dyn Sql) -> StoreResult<i64> {
    sql.int("SELECT version FROM sagaline_routes", &[]).await?.ok_or_else(|| damaged("the routes are missing"))
}

pub async fn set_routes(sql: &mut dyn Sql, document: &str) -> StoreResult<()> {
    sql.execute(
        "UPDATE sagaline_routes SET version = version + 1, document = $1 WHERE document <> $1",
        &args![document],
    )
    .await
}
