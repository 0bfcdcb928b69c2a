//! Finds runs, by id or by filter.

use std::collections::BTreeMap;

use rusqlite::types::Value;
use rusqlite::{Connection, Row, params_from_iter};

use super::columns::{converted, millis, parsed, resolution, time};
use super::read::all;
use crate::journal::{Json, RunId, Status};
use crate::store::{Cursor, DEFAULT_TENANT, Filter, Page, RunInfo, StoreError, StoreResult};

const SELECT: &str = "SELECT id, saga, tenant, key, actor, metadata, rerun_of, status, reason, resolution, created_at,
                             iif(owner IS NULL, wake_at, NULL), ended_at, number, parent
                      FROM sagaline_runs";

pub fn by_id(db: &Connection, ids: &[RunId]) -> StoreResult<Vec<RunInfo>> {
    let sql = format!("{SELECT} WHERE id = ?1");
    let mut found = Vec::with_capacity(ids.len());
    for &id in ids {
        found.extend(all(db, &sql, [id.to_string()], |row| info(row, converted(row, 5, Json::parse)?))?);
    }
    Ok(found)
}

pub fn by_filter(db: &Connection, filter: &Filter) -> StoreResult<Page> {
    let Conditions { sql, values } = conditions(filter)?;
    let sql = format!("{SELECT} WHERE {sql} ORDER BY number DESC LIMIT {}", filter.limit + 1);
    let mut found = all(db, &sql, params_from_iter(values), |row| Ok((listed(row)?, row.get::<_, i64>(13)?)))?;
    let has_more = found.len() > filter.limit;
    found.truncate(filter.limit);
    let next = found.last().filter(|_| has_more).map(|(_, number)| Cursor(number.to_string()));
    Ok(Page { runs: found.into_iter().map(|(run, _)| run).collect(), next })
}

struct Conditions {
    sql: String,
    values: Vec<Value>,
}

impl Conditions {
    fn and(&mut self, condition: &str) {
        self.sql.extend([" AND ", condition]);
    }

    fn and_given(&mut self, condition: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.and(condition);
            self.values.push(value.into());
        }
    }
}

fn conditions(filter: &Filter) -> StoreResult<Conditions> {
    let after = filter.after.as_ref().map(|Cursor(text)| text.parse::<i64>()).transpose();
    let after = after.map_err(|_| StoreError::Refused("the cursor is not one that this store gave".into()))?;
    let mut all = Conditions { sql: "1".into(), values: Vec::new() };
    all.and_given("number < ?", after);
    all.and_given("saga = ?", filter.saga.clone());
    all.and_given("tenant = ?", filter.tenant.clone());
    all.and_given("key = ?", filter.key.clone());
    all.and_given("actor = ?", filter.actor.clone());
    all.and_given("parent = ?", filter.parent.map(|parent| parent.to_string()));
    all.and_given("created_at >= ?", filter.created_from.map(millis));
    all.and_given("created_at < ?", filter.created_before.map(millis));
    for (name, value) in &filter.metadata {
        all.and("EXISTS (SELECT 1 FROM json_each(metadata) label WHERE label.key = ? AND label.value = ?)");
        all.values.extend([name.clone().into(), value.clone().into()]);
    }
    if !filter.statuses.is_empty() {
        let words: Vec<_> = filter.statuses.iter().map(|status| format!("'{status}'")).collect();
        all.and(&format!("status IN ({})", words.join(", ")));
    }
    if filter.unresolved {
        all.and("coalesce(resolution, 'repairing') = 'repairing'");
    }
    // SQLite uses a partial index only if the query repeats its condition. We offer it the most selective one.
    if filter.key.is_none() && filter.parent.is_none() {
        if !filter.statuses.is_empty() && !filter.statuses.contains(&Status::Completed) {
            all.and("status <> 'completed'");
        } else if filter.tenant.as_ref().is_some_and(|tenant| tenant != DEFAULT_TENANT) {
            all.and("tenant <> 'default'");
        }
    }
    Ok(all)
}

/// Damaged labels make their own run stuck. They must not keep it, or others, out of a list.
fn listed(row: &Row<'_>) -> rusqlite::Result<RunInfo> {
    info(row, converted(row, 5, Json::parse).unwrap_or_default())
}

fn info(row: &Row<'_>, metadata: Option<BTreeMap<String, String>>) -> rusqlite::Result<RunInfo> {
    Ok(RunInfo {
        id: parsed(row, 0)?,
        saga: row.get(1)?,
        tenant: row.get(2)?,
        key: row.get(3)?,
        actor: row.get(4)?,
        metadata: metadata.unwrap_or_default(),
        rerun_of: converted(row, 6, str::parse)?,
        parent: converted(row, 14, str::parse)?,
        status: parsed(row, 7)?,
        reason: row.get(8)?,
        resolution: converted(row, 9, resolution)?,
        created_at: time(row.get(10)?),
        wake_at: row.get::<_, Option<i64>>(11)?.map(time),
        ended_at: row.get::<_, Option<i64>>(12)?.map(time),
    })
}
