//! Filters, as a URL holds them. An unknown field is an error, since a mistyped one would match everything.

use std::collections::BTreeMap;

use sagaline::{Cursor, DispatchFilter, DispatchStatus, EventFilter, Filter, Paging, Plain, RunId, Status};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::json::{Time, schema};
use crate::problem::{Problem, Result};

const PAGE: usize = 50;
/// The most that the client lists at once.
pub const LONGEST_PAGE: usize = 1_000;

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RunSearch {
    pub saga: Option<String>,
    /// Repeat it to match any of several.
    #[param(value_type = Vec<schema::Status>)]
    pub status: Vec<Status>,
    pub tenant: Option<String>,
    pub key: Option<String>,
    pub actor: Option<String>,
    /// The children of this run.
    #[param(value_type = Option<schema::RunId>)]
    pub parent: Option<RunId>,
    /// A label that runs must have. Repeat it for several.
    #[param(value_type = Vec<Label>)]
    pub metadata: Vec<String>,
    /// Runs opened at or after this time.
    pub from: Option<Time>,
    /// Runs opened before this time.
    pub before: Option<Time>,
    /// Leaves out failed runs that were repaired or dismissed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unresolved: bool,
    /// The `next` of the page before.
    #[param(min_length = 1)]
    pub after: Option<String>,
    /// It is 50 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventSearch {
    pub r#type: Option<String>,
    pub id: Option<String>,
    pub tenant: Option<String>,
    #[param(value_type = Option<schema::RunId>)]
    pub run: Option<RunId>,
    /// Events published at or after this time.
    pub from: Option<Time>,
    /// Events published before this time.
    pub before: Option<Time>,
    /// The newest event that a page shows, when its script asks for news.
    #[param(ignore)]
    pub seen: Option<i64>,
    /// The `next` of the page before.
    #[param(min_length = 1)]
    pub after: Option<String>,
    /// It is 50 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DispatchSearch {
    pub destination: Option<String>,
    /// Repeat it to match any of several.
    #[param(value_type = Vec<schema::DispatchStatus>)]
    pub status: Vec<DispatchStatus>,
    /// The number of their event.
    pub event: Option<i64>,
    /// The type of their event.
    pub r#type: Option<String>,
    pub tenant: Option<String>,
    /// Leaves out those that were retried or dismissed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unresolved: bool,
    /// The `next` of the page before.
    #[param(min_length = 1)]
    pub after: Option<String>,
    /// It is 50 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<usize>,
}

/// `name=value`
#[derive(ToSchema)]
#[schema(value_type = String, pattern = "^[^=]+=")]
pub struct Label(());

impl RunSearch {
    pub fn into_filter(self) -> Result<Filter> {
        let Paging { after, limit, quick, .. } = paging(self.after, self.limit);
        Ok(Filter {
            saga: self.saga,
            statuses: self.status,
            tenant: self.tenant,
            key: self.key,
            actor: self.actor,
            parent: self.parent,
            metadata: labels(&self.metadata)?,
            created_from: self.from.map(|time| time.0),
            created_before: self.before.map(|time| time.0),
            unresolved: self.unresolved,
            after,
            limit,
            quick,
        })
    }
}

impl From<EventSearch> for EventFilter {
    fn from(search: EventSearch) -> Self {
        Self {
            number: None,
            id: search.id,
            event_type: search.r#type,
            tenant: search.tenant,
            run: search.run,
            from: search.from.map(|time| time.0),
            before: search.before.map(|time| time.0),
            paging: paging(search.after, search.limit),
        }
    }
}

impl DispatchSearch {
    /// Those of its dispatches that wait for a person, unless it rules them all out.
    pub fn unresolved_failures(self) -> Option<DispatchFilter> {
        let mut status = DispatchStatus::FAILURES.to_vec();
        status.retain(|failure| self.status.is_empty() || self.status.contains(failure));
        (!status.is_empty()).then(|| Self { status, unresolved: true, after: None, ..self }.into())
    }
}

impl From<DispatchSearch> for DispatchFilter {
    fn from(search: DispatchSearch) -> Self {
        Self {
            numbers: Vec::new(),
            event: search.event,
            event_type: search.r#type,
            tenant: search.tenant,
            destination: search.destination,
            statuses: search.status,
            unresolved: search.unresolved,
            paging: paging(search.after, search.limit),
        }
    }
}

/// A call that acts on all matches must not let its caller believe that it stops at a page.
pub fn check_unpaged(after: &Option<String>, limit: Option<usize>) -> Result<()> {
    match (after, limit) {
        (None, None) => Ok(()),
        _ => Err(Problem::bad_request("this acts on all that match, and takes neither `after` nor `limit`")),
    }
}

fn paging(after: Option<String>, limit: Option<usize>) -> Paging {
    Paging { after: after.map(Cursor), limit: limit.unwrap_or(PAGE), oldest_first: false, quick: true }
}

pub fn labels(written: &[String]) -> Result<BTreeMap<String, String>> {
    let split = |label: &String| match label.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err(Problem::bad_request(format!("write metadata as `name=value`, not `{}`", Plain(label)))),
    };
    written.iter().map(split).collect()
}
