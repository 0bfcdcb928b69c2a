use sagaline::{AttemptResult, DispatchAttempt, DispatchStatus, EventInfo, Json, Resolution, RunId};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Time, schema, views};

/// A published fact.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// Its place among all events.
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<i64>,
    /// Unique within its tenant.
    id: String,
    r#type: String,
    tenant: String,
    actor: Option<String>,
    /// The run that emitted it.
    #[schema(value_type = Option<schema::RunId>)]
    run: Option<RunId>,
    time: Time,
    traceparent: Option<String>,
    payload_bytes: usize,
    /// Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    payload: Option<Json>,
}

/// The delivery of one event to one destination.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dispatch {
    number: i64,
    /// Its event's number.
    event: i64,
    event_id: String,
    event_type: String,
    tenant: String,
    destination: String,
    #[schema(value_type = schema::DispatchStatus)]
    status: DispatchStatus,
    /// How many attempts were started.
    attempts: u32,
    /// When its next attempt is due, unless it has ended or one is under way.
    due_at: Option<Time>,
    /// The dispatch that this one repeats.
    retry_of: Option<i64>,
    #[schema(value_type = Option<schema::Resolution>)]
    resolution: Option<Resolution>,
    /// The run that it started or was sent to.
    #[schema(value_type = Option<schema::RunId>)]
    run: Option<RunId>,
    /// The last error of any attempt.
    error: Option<String>,
    /// Its last 1,000 attempts. Lists leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<Vec<Attempt>>,
}

/// One attempt at a dispatch.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    number: u32,
    at: Time,
    /// It is null if its worker died.
    took_seconds: Option<f64>,
    #[schema(value_type = schema::AttemptResult)]
    result: AttemptResult,
    error: Option<String>,
}

/// With its payload, and no number.
impl From<sagaline::Event> for Event {
    fn from(event: sagaline::Event) -> Self {
        Self {
            number: None,
            id: event.id,
            r#type: event.event_type,
            tenant: event.tenant,
            actor: event.actor,
            run: event.run,
            time: Time(event.time),
            traceparent: event.traceparent,
            payload_bytes: event.payload.text().len(),
            payload: Some(event.payload),
        }
    }
}

/// With its number and its payload.
impl From<(i64, sagaline::Event)> for Event {
    fn from((number, event): (i64, sagaline::Event)) -> Self {
        Self { number: Some(number), ..event.into() }
    }
}

/// With its number, and no payload.
impl From<EventInfo> for Event {
    fn from(info: EventInfo) -> Self {
        Self { payload_bytes: info.bytes, payload: None, ..(info.number, info.event).into() }
    }
}

impl From<sagaline::Dispatch> for Dispatch {
    fn from(dispatch: sagaline::Dispatch) -> Self {
        Self {
            number: dispatch.number,
            event: dispatch.event,
            event_id: dispatch.event_id,
            event_type: dispatch.event_type,
            tenant: dispatch.tenant,
            destination: dispatch.destination,
            status: dispatch.status,
            attempts: dispatch.attempts,
            due_at: dispatch.due_at.map(Time),
            retry_of: dispatch.retry_of,
            resolution: dispatch.resolution,
            run: dispatch.run,
            error: dispatch.error,
            history: None,
        }
    }
}

/// With its attempts, as [`Client::dispatch`](sagaline::Client::dispatch) gives them.
impl From<(sagaline::Dispatch, Vec<DispatchAttempt>)> for Dispatch {
    fn from((dispatch, attempts): (sagaline::Dispatch, Vec<DispatchAttempt>)) -> Self {
        Self { history: Some(views(attempts)), ..dispatch.into() }
    }
}

impl From<DispatchAttempt> for Attempt {
    fn from(DispatchAttempt { number, at, took, result, error }: DispatchAttempt) -> Self {
        Self { number, at: Time(at), took_seconds: took.map(|took| took.as_secs_f64()), result, error }
    }
}
