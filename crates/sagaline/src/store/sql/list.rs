//! Finds runs, by id or by filter.

use std::collections::{BTreeMap, BTreeSet};

use super::values::damaged;
use super::{Arg, Cells, Sql, workers};
use crate::journal::{Json, RunId, Status, Timestamp};
use crate::store::{Cursor, DEFAULT_TENANT, Filter, Page, RunInfo, StoreError, StoreResult};

const SELECT: &str =
    "SELECT id, number, metadata, saga, tenant, key, actor, rerun_of, parent, priority, status, reason,
                             resolution, created_at, CASE WHEN owner IS NULL THEN wake_at END, ended_at
                      FROM sagaline_runs";

/// Each with its number. One that is damaged has an error of its own.
pub async fn by_id(sql: &mut dyn Sql, ids: &[RunId]) -> StoreResult<Vec<(RunId, i64, StoreResult<RunInfo>)>> {
    sql.all(&format!("{SELECT} WHERE id = ANY($1)"), &[Arg::texts(ids)], |row| {
        let (id, number) = (row.parsed()?, row.int()?);
        Ok((id, number, metadata(row).and_then(|metadata| info(id, metadata, row))))
    })
    .await
}

pub async fn by_filter(sql: &mut dyn Sql, filter: &Filter) -> StoreResult<Page> {
    let Conditions { text, args } = conditions(filter)?;
    // No name holds U+0000, and PostgreSQL would refuse to look for one.
    if args.iter().any(|arg| matches!(arg, Arg::Text(Some(text)) if text.contains('\0'))) {
        return Ok(Page::default());
    }
    let select = format!("{SELECT} WHERE {text} ORDER BY number DESC LIMIT {}", filter.limit + 1);
    // Damaged labels make their own run stuck. They must not keep it, or others, out of a list.
    let listed = |row: &mut Cells| {
        let (id, number) = (row.parsed()?, row.int::<i64>()?);
        Ok((info(id, metadata(row).unwrap_or_default(), row)?, number))
    };
    let mut found = sql.all(&select, &args, listed).await?;
    let has_more = found.len() > filter.limit;
    found.truncate(filter.limit);
    let next = found.last().filter(|_| has_more).map(|(_, number)| Cursor(number.to_string()));
    let runs: Vec<_> = found.into_iter().map(|(run, _)| run).collect();
    let mut unserved: BTreeSet<_> = runs.iter().filter(|run| !run.is_over()).map(|run| run.saga.clone()).collect();
    if !unserved.is_empty() {
        unserved = &unserved - &workers::served(sql).await?;
    }
    Ok(Page { runs, next, unserved })
}

impl Cursor {
    pub(super) fn number(&self) -> StoreResult<i64> {
        self.0.parse().map_err(|_| StoreError::Refused("the cursor is not one that this store gave".into()))
    }
}

struct Conditions<'a> {
    text: String,
    args: Vec<Arg<'a>>,
}

impl<'a> Conditions<'a> {
    fn and(&mut self, condition: &str) {
        self.text.extend([" AND ", condition]);
    }

    fn and_given(&mut self, condition: &str, value: Option<impl Into<Arg<'a>>>) {
        if let Some(value) = value {
            self.args.push(value.into());
            self.and(&condition.replace('?', &format!("${}", self.args.len())));
        }
    }
}

fn conditions(filter: &Filter) -> StoreResult<Conditions<'_>> {
    let mut all = Conditions { text: "1 = 1".into(), args: Vec::new() };
    all.and_given("number < ?", filter.after.as_ref().map(Cursor::number).transpose()?);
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
    if !filter.statuses.is_empty() {
        let words: Vec<_> = filter.statuses.iter().map(|status| format!("'{status}'")).collect();
        all.and(&format!("status IN ({})", words.join(", ")));
    }
    if filter.unresolved {
        all.and("coalesce(resolution, 'repairing') = 'repairing'");
    }
    // A partial index is used only if the query repeats its condition. We offer the most selective one.
    if filter.key.is_none() && filter.parent.is_none() {
        if !filter.statuses.is_empty() && !filter.statuses.contains(&Status::Completed) {
            all.and("status <> 'completed'");
        } else if filter.tenant.as_ref().is_some_and(|tenant| tenant != DEFAULT_TENANT) {
            all.and("tenant <> 'default'");
        }
    }
    Ok(all)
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
        status: row.parsed()?,
        reason: row.maybe_text()?,
        resolution: row.maybe_parsed()?,
        created_at: row.int::<Timestamp>()?.into(),
        wake_at: row.maybe_int::<Timestamp>()?.map(Into::into),
        ended_at: row.maybe_int::<Timestamp>()?.map(Into::into),
    })
}
