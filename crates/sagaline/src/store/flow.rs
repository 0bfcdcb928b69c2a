//! The bounds that a saga sets on its runs, and the arithmetic that any store needs to keep them.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use crate::journal::Timestamp;

/// A saga's bounds, across all workers. The first three count the runs whose status is `running`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// Of the saga.
    pub in_all: Option<u32>,
    /// Of one tenant.
    pub per_tenant: Option<u32>,
    /// Of one tenant and [flow key](super::NewRun::flow_key).
    pub per_key: Option<u32>,
    /// So many runs may be taken up for the first time in any such period.
    pub starts: Option<(u32, Duration)>,
}

impl Flow {
    pub(crate) const FREE: Self = Self { in_all: None, per_tenant: None, per_key: None, starts: None };

    pub(crate) fn is_bounded(&self) -> bool {
        *self != Self::FREE
    }

    pub(crate) fn bounds_concurrency(&self) -> bool {
        Self { starts: None, ..*self }.is_bounded()
    }
}

/// What one claim may still take of a saga.
pub struct Quota {
    flow: Flow,
    running: usize,
    by_tenant: HashMap<String, usize>,
    by_key: HashMap<String, usize>,
    /// The time up to which the rate is spent, in microseconds.
    rate_mark: i64,
    now_micros: i64,
}

/// Claims come only so often, so unspent starts are kept for this long.
const SAVED_MICROS: i64 = 50_000;

impl Quota {
    /// `rate_mark` is what the saga's last claim left, or 0.
    pub fn new(flow: Flow, rate_mark: i64, now: impl Into<SystemTime>) -> Self {
        let now_micros = Timestamp::from(now.into()).millis() * 1_000;
        Self { flow, running: 0, by_tenant: HashMap::new(), by_key: HashMap::new(), rate_mark, now_micros }
    }

    /// Notes runs that are running.
    pub fn count(&mut self, tenant: &str, key: String, runs: usize) {
        self.running += runs;
        if self.flow.per_tenant.is_some() {
            *self.by_tenant.entry(tenant.to_owned()).or_default() += runs;
        }
        *self.by_key.entry(key).or_default() += runs;
    }

    /// How many of `wanted` more may run.
    pub fn room(&self, wanted: usize) -> usize {
        left(self.flow.in_all, Some(&self.running)).min(wanted)
    }

    /// The same, for one tenant.
    pub fn room_of_tenant(&self, tenant: &str, wanted: usize) -> usize {
        left(self.flow.per_tenant, self.by_tenant.get(tenant)).min(wanted)
    }

    /// How many more may run under one key.
    pub fn room_of_key(&self, key: &str) -> usize {
        left(self.flow.per_key, self.by_key.get(key))
    }

    /// Counts a run that has room, unless it is new and the rate is spent.
    pub fn take(&mut self, tenant: &str, key: String, is_new: bool) -> bool {
        if let Some((starts, period)) = self.flow.starts.filter(|_| is_new) {
            let period = i64::try_from(period.as_micros()).unwrap_or(i64::MAX / 2);
            // Spread over the period and what may be saved, no period can hold more than its starts.
            let saved = if starts > 1 { SAVED_MICROS.min(period / 10) } else { 0 };
            let at = self.rate_mark.max(self.now_micros - saved);
            if at > self.now_micros {
                return false;
            }
            self.rate_mark = at + (period + saved) / i64::from(starts.max(1)) + 1;
        }
        self.count(tenant, key, 1);
        true
    }

    /// Whether no new run may begin now.
    pub fn is_rate_spent(&self) -> bool {
        self.flow.starts.is_some() && self.rate_mark > self.now_micros
    }

    /// What to keep for the saga's next claim.
    pub fn rate_mark(&self) -> i64 {
        self.rate_mark
    }
}

fn left(bound: Option<u32>, used: Option<&usize>) -> usize {
    bound.map_or(usize::MAX, |bound| (bound as usize).saturating_sub(used.copied().unwrap_or(0)))
}
