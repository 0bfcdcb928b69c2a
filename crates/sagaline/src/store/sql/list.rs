//! Finds runs, by id or by filter.

use std::collections::{BTreeMap, BTreeSet};

use super::search::Search;
use super::values::damaged;
use super::{Arg, Cells, Sql, workers};
use crate::journal::{Json, RunId, Status};
use crate::store::{DEFAULT_TENANT, Filter, Listed, Page, Paging, RunInfo, StoreResult};

const SELECT: &str =
    "SELECT number, id, metadata, saga, tenant, key, actor, rerun_of, parent, priority, flow_key, status, reason,
                             resolution, created_at, CASE WHEN owner IS NULL THEN wake_at END, ended_at
                      FROM sagaline_runs listed";

/// Each with its number. One that is damaged has an error of its own.
pub async fn by_id(sql: &mut dyn Sql, ids: &[RunId]) -> StoreResult<Vec<(RunId, i64, StoreResult<RunInfo>)>> {
    sql.all(&format!("{SELECT} WHERE id = ANY($1)"), &[Arg::texts(ids)], |row| {
        let (number, id) = (row.int()?, row.parsed()?);
        Ok((id, number, metadata(row).and_then(|metadata| info(id, metadata, row))))
    })
    .await
}

pub async fn by_filter(sql: &mut dyn Sql, filter: &Filter) -> StoreResult<Page> {
    let paging = Paging { after: filter.after.clone(), limit: filter.limit, oldest_first: false, quick: filter.quick };
    // Damaged labels make their own run stuck. They must not keep it, or others, out of a list.
    let listed = |_, row: &mut Cells| info(row.parsed()?, metadata(row).unwrap_or_default(), row);
    let Listed { items: runs, next } = search(filter).page(sql, SELECT, &paging, listed).await?;
    let mut unserved: BTreeSet<_> = runs.iter().filter(|run| !run.is_over()).map(|run| run.saga.clone()).collect();
    if !unserved.is_empty() {
        unserved = &unserved - &workers::served(sql).await?;
    }
    Ok(Page { runs, next, unserved })
}

fn search(filter: &Filter) -> Search<'_> {
    let mut all = Search::of("runs");
    all.and_given("saga = ?", filter.saga.as_deref());
    all.and_given("tenant = ?", filter.tenant.as_deref());
    all.and_given("key IS NOT NULL AND key = ?", filter.key.as_deref());
    all.and_given("actor = ?", filter.actor.as_deref());
    all.and_given("parent IS NOT NULL AND parent = ?", filter.parent);
    all.and_given("created_at >= ?", filter.created_from);
    all.and_given("created_at < ?", filter.created_before);
    for (name, value) in &filter.metadata {
        let line = format!("\n  {}: {}", Json::of(name).text(), Json::of(value).text());
        all.and_given("strpos(metadata, ?) > 0", Some(line));
    }
    all.alternatives = filter.statuses.iter().map(|status| format!("status = '{status}'")).collect();
    if filter.unresolved {
        all.and("coalesce(resolution, 'repairing') = 'repairing'");
    }
    // A partial index is used only if the query repeats its condition. We offer the most selective one.
    if filter.key.is_some() || filter.parent.is_some() {
        all.is_narrow = true;
    } else if !filter.statuses.is_empty() && !filter.statuses.contains(&Status::Completed) {
        all.and("status <> 'completed'");
        let are_rare = filter.statuses.iter().all(|status| matches!(status, Status::Stuck | Status::Failed));
        all.is_narrow = are_rare || all.given() == 0;
    } else if filter.tenant.as_ref().is_some_and(|tenant| tenant != DEFAULT_TENANT) {
        all.and("tenant <> 'default'");
        all.is_narrow = all.given() == 1 && filter.statuses.is_empty();
    }
    all
}

fn metadata(row: &mut Cells) -> StoreResult<BTreeMap<String, String>> {
    row.maybe_text()?.map_or(Ok(BTreeMap::new()), |text| Json::parse(&text).map_err(damaged))
}

fn info(id: RunId, metadata: BTreeMap<String, String>, row: &mut Cells) -> StoreResult<RunInfo> {
    Ok(RunInfo {
        id,
        metadata,
        saga: row.text()?,
        tenant: row.text()?,
        key: row.maybe_text()?,
        actor: row.maybe_text()?,
        rerun_of: row.maybe_parsed()?,
        parent: row.maybe_parsed()?,
        priority: row.int()?,
        // It is stored together with its tenant. A run that has none may have the tenant alone.
        flow_key: row
            .maybe_text()?
            .and_then(|stored| Json::parse::<(String, String)>(&stored).ok())
            .map(|(_, key)| key),
        status: row.parsed()?,
        reason: row.maybe_text()?,
        resolution: row.maybe_parsed()?,
        created_at: row.time()?,
        wake_at: row.maybe_time()?,
        ended_at: row.maybe_time()?,
    })
}
