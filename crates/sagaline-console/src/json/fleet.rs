use std::time::SystemTime;

use sagaline::{ScheduleInfo, WorkerInfo};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Time, views};

/// An engine that is open on the store, or that died and has not been taken over.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    id: i64,
    name: String,
    since: Time,
    is_alive: bool,
    /// Whether it executes anything, and is no mere client.
    executes: bool,
    sagas: Vec<String>,
    /// Those that it can deliver to.
    destinations: Vec<String>,
    schedules: Vec<Schedule>,
}

/// A saga that is started by the clock.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Schedule {
    name: String,
    cron: String,
    zone: String,
    saga: String,
    tenant: String,
    next_at: Option<Time>,
}

impl From<WorkerInfo> for Worker {
    fn from(WorkerInfo { id, since, is_alive, profile }: WorkerInfo) -> Self {
        Self {
            id,
            name: profile.name,
            since: Time(since),
            is_alive,
            executes: profile.executes,
            sagas: profile.sagas,
            destinations: profile.destinations,
            schedules: views(profile.schedules),
        }
    }
}

impl From<ScheduleInfo> for Schedule {
    fn from(schedule: ScheduleInfo) -> Self {
        let next_at = schedule.next_after(SystemTime::now()).map(Time);
        let ScheduleInfo { name, cron, zone, saga, tenant } = schedule;
        Self { name, cron, zone, saga, tenant, next_at }
    }
}
