//! Prometheus metrics.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use sagaline::{AttemptResult, Stats, Status};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Caller;
use crate::ops::fleet::{Destination, destinations, live_profiles};
use crate::problem::Result;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(metrics))
}

/// Get Prometheus metrics
///
/// They cover all workers of the store, so scrape one console.
#[utoipa::path(get, path = "/metrics", tag = "health",
    responses((status = OK, description = "The text format.", body = String, content_type = "text/plain")))]
async fn metrics(caller: Caller) -> Result<impl IntoResponse> {
    let client = caller.shared()?;
    let (stats, mut page) = (client.stats(Duration::ZERO).await?, Exposition::default());
    page.runs(&stats);
    page.hub(&stats, &destinations(client, &stats).await?);
    page.histogram(&stats, "step", "How long attempts of steps took.");
    page.histogram(&stats, "commit", "How long commits took.");
    let workers = live_profiles(client).await?.iter().filter(|profile| profile.executes).count();
    page.family("workers", "gauge", "Live workers that execute.").sample("", workers);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text))
}

#[derive(Default)]
struct Exposition {
    text: String,
    family: String,
}

impl Exposition {
    fn runs(&mut self, stats: &Stats) {
        self.family("runs_ended_total", "counter", "Runs that have ended.");
        for ending in Status::ALL.into_iter().filter(|status| status.is_ended()) {
            self.sample(&label("ending", ending), total(stats, &format!("runs.{ending}")));
        }
        self.family("runs", "gauge", "Runs that have not ended, and failed ones that are not resolved, up to 100000.");
        for (status, count) in &stats.runs {
            self.sample(&label("status", status), count);
        }
        self.family("queue_age_seconds", "gauge", "How long the oldest queued run has been due.");
        self.sample("", age(stats.queued_since));
        self.family("unserved_sagas", "gauge", "Sagas that runs wait for, and that no live worker serves.");
        self.sample("", stats.unserved.len());
    }

    fn hub(&mut self, stats: &Stats, destinations: &[Destination]) {
        self.family("events_total", "counter", "Events that were published.").sample("", total(stats, "events"));
        self.family("dispatch_attempts_total", "counter", "Attempts at dispatches.");
        for result in AttemptResult::ALL {
            self.sample(&label("result", result), total(stats, &format!("attempts.{result}")));
        }
        let mut gauge = |name, help, value: fn(&Destination) -> f64| {
            self.family(name, "gauge", help);
            destinations.iter().for_each(|one| self.sample(&label("destination", &one.name), value(one)));
        };
        gauge("dispatch_backlog", "Ongoing dispatches, up to 100000.", |one| one.backlog.into());
        gauge("dispatch_age_seconds", "How long the first has been due.", |one| age(one.first_due_at.map(|at| at.0)));
        gauge("dispatches_failed", "Failed and misconfigured dispatches, not resolved.", |one| one.failed.into());
        gauge("destination_down", "Whether it is backing off as a whole.", |one| one.down_until.is_some().into());
        gauge("destination_paused", "Whether an operator has paused it.", |one| one.is_paused.into());
    }

    fn histogram(&mut self, stats: &Stats, of: &str, help: &str) {
        self.family(&format!("{of}_duration_seconds"), "histogram", help);
        let (seconds, mut count) = (|micros| micros as f64 / 1e6, 0);
        for bound in Stats::BOUNDS_MICROS {
            count += total(stats, &format!("{of}.le.{bound}"));
            let bound = if bound == u64::MAX { "+Inf".into() } else { seconds(bound).to_string() };
            self.sample(&format!("_bucket{}", label("le", bound)), count);
        }
        self.sample("_sum", seconds(total(stats, &format!("{of}.micros"))));
        self.sample("_count", count);
    }

    fn family(&mut self, name: &str, kind: &str, help: &str) -> &mut Self {
        self.family = format!("sagaline_{name}");
        self.text += &format!("# HELP {0} {help}\n# TYPE {0} {kind}\n", self.family);
        self
    }

    fn sample(&mut self, suffix: &str, value: impl Display) {
        self.text += &format!("{}{suffix} {value}\n", self.family);
    }
}

/// `Plain` leaves no line break, and the format has no other escapes than these.
fn label(name: &str, value: impl Display) -> String {
    let value = sagaline::Plain(&value.to_string()).to_string().replace('\\', r"\\").replace('"', r#"\""#);
    format!("{{{name}=\"{value}\"}}")
}

fn total(stats: &Stats, name: &str) -> u64 {
    stats.totals.get(name).copied().unwrap_or_default()
}

fn age(since: Option<SystemTime>) -> f64 {
    since.and_then(|since| since.elapsed().ok()).unwrap_or_default().as_secs_f64()
}
