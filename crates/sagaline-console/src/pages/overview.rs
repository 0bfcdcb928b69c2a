//! What needs attention first, and then how things are going.

use std::time::Duration;

use maud::{Markup, html};
use sagaline::{Client, DispatchStatus, Plain, RunInfo, Stats, Status};
use serde::Deserialize;

use super::chart::Chart;
use super::parts::{badge, card, count, counted, duration, empty, heading, link, run_link, sentence, tone, when};
use super::{Page, Rendered, Section, runs};
use crate::access::Caller;
use crate::explain::shortened;
use crate::extract::Form;
use crate::ops::fleet::{Destination, destinations};
use crate::ops::search::{DispatchSearch, RunSearch};
use crate::problem::Result;

const RUNS_SHOWN: usize = 6;
const PERIODS_IN_HOURS: [u64; 3] = [1, 6, 24];

#[derive(Deserialize)]
pub struct Period {
    hours: Option<u64>,
}

pub async fn show(caller: Caller, Form(Period { hours }): Form<Period>) -> Rendered {
    let (client, hours) = (&caller.client, hours.unwrap_or(1).clamp(1, 24));
    let newest = RunSearch { limit: Some(RUNS_SHOWN), ..RunSearch::default() };
    let troubled = RunSearch { status: vec![Status::Stuck, Status::Failed], unresolved: true, ..newest.clone() };
    let (newest, troubled) = (client.list(newest.into_filter()?).await?, client.list(troubled.into_filter()?).await?);
    let stats = if caller.sees_all_tenants() { Some(client.stats(Duration::from_hours(hours)).await?) } else { None };

    let mut concerns: Vec<_> = troubled.runs.iter().map(run_concern).collect();
    if let Some(stats) = &stats {
        concerns.extend(stats.unserved.iter().map(|saga| unserved_concern(saga)));
        concerns.extend(destinations(client, stats).await?.iter().filter_map(destination_concern));
    } else {
        concerns.extend(own_dispatches_concern(client).await?);
    }
    let content = html! {
        (heading("Overview", html! {}))
        div.stack #overview data-live {
            @if let Some(stats) = &stats { (tiles(stats)) }
            section.card #attention {
                header {
                    h2 { "Needs attention" }
                    @if troubled.next.is_some() {
                        a href="runs?status=stuck&status=failed&unresolved=true" { "All stuck and failed runs" }
                    }
                }
                @if concerns.is_empty() {
                    p.calm { span.badge.good { "all clear" } " Nothing is stuck, and no failure waits for a person." }
                }
                ul.concerns { @for concern in concerns { li { (concern) } } }
            }
            @if let Some(stats) = &stats { (charts(stats, hours)) }
            (card("Latest runs", match newest.runs.is_empty() {
                true => empty("No runs yet", runs::how_to_start(&caller)),
                false => runs::rows(&newest),
            }))
        }
    };
    Ok(Page::new(Section::Overview, "Overview").live(&caller).render(&caller, content))
}

fn tiles(stats: &Stats) -> Markup {
    let queue_age = stats.queued_since.and_then(|since| since.elapsed().ok());
    let queue_note = queue_age.map_or("waiting for a worker".into(), |age| format!("the oldest for {}", duration(age)));
    let all = [
        (Status::Failed, "something may stand"),
        (Status::Stuck, "cannot go on"),
        (Status::Running, "in a worker now"),
        (Status::Parked, "waiting on something"),
        (Status::Queued, &queue_note),
    ];
    html! {
        div.tiles {
            @for (status, note) in all {
                @let number = stats.runs.get(&status).copied().unwrap_or(0);
                @let unresolved = status == Status::Failed;
                @let search = RunSearch { status: vec![status], unresolved, ..RunSearch::default() };
                a.card.tile.(tone(if number > 0 { status.as_str() } else { "" })) href=(link("runs", &search)) {
                    span.name { (status) }
                    strong { (count(number)) @if number >= 100_000 { "+" } }
                    span.muted { (note) }
                }
            }
        }
    }
}

fn charts(stats: &Stats, hours: u64) -> Markup {
    let chart = Chart::new(stats, hours);
    html! {
        div.heading {
            h2 { "Activity" }
            nav.tabs aria-label="Period" {
                @for period in PERIODS_IN_HOURS {
                    a href={ "overview?hours=" (period) } aria-current=[(period == hours).then_some("true")] {
                        (period) " h"
                    }
                }
            }
        }
        div.charts {
            (chart.of("Runs ended", "runs.", &["completed", "compensated", "cancelled", "failed"]))
            (chart.of("Events published", "", &["events"]))
            (chart.of("Dispatch attempts", "attempts.", &["complete", "ignored", "failed", "lost"]))
        }
    }
}

fn concern(word: &str, subject: Markup, what: Markup, aside: Markup) -> Markup {
    html! { div { (badge(word)) } div { div { (subject) } p.muted { (what) } } div.muted.wide { (aside) } }
}

fn run_concern(run: &RunInfo) -> Markup {
    let what = match (&run.reason, run.resolution) {
        (_, Some(_)) => "A repair is under way.".into(),
        (Some(reason), _) => shortened(reason),
        (None, _) => "It was not wholly undone. Repair it, or deal with what stands and dismiss it.".into(),
    };
    let subject = html! {
        a.subject href={ "runs/" (run.id) } { (Plain(&run.saga)) } " "
        @if let Some(key) = &run.key { span.mono.muted { (Plain(key)) } } @else { (run_link(run.id)) }
    };
    concern(run.status.as_str(), subject, sentence(&what), when(run.ended_at.unwrap_or(run.created_at)))
}

fn unserved_concern(saga: &str) -> Markup {
    let subject = html! { a.subject href=(link("runs", &[("saga", saga)])) { (Plain(saga)) } };
    let what = html! { "Runs wait for this saga, and no live worker knows it. Start one that does." };
    concern("not served", subject, what, html! {})
}

/// A tenant sees no destinations, so its failed dispatches are summed up in one line.
async fn own_dispatches_concern(client: &Client) -> Result<Option<Markup>> {
    let search = DispatchSearch { status: DispatchStatus::FAILURES.into(), unresolved: true, ..Default::default() };
    let failed = client.dispatches(search.clone().into()).await?;
    let subject = html! { a.subject href=(link("dispatches", &search)) { "Dispatches" } };
    let what = html! {
        @if failed.next.is_some() { "At least " }
        (counted(failed.items.len(), "dispatch has", "dispatches have")) " failed."
    };
    Ok((!failed.items.is_empty()).then(|| concern("failed", subject, what, html! {})))
}

fn destination_concern(destination: &Destination) -> Option<Markup> {
    let Destination { name, backlog, failed, .. } = destination;
    let word = match destination.condition() {
        "not served" | "paused" if *backlog == 0 && *failed == 0 => return None,
        "up" if *failed == 0 => return None,
        "up" => "failed",
        other => other,
    };
    let query = [("destination", &**name), ("unresolved", "true")];
    let query = [&query[..], &["ongoing", "failed", "misconfigured"].map(|status| ("status", status))].concat();
    let subject =
        html! { a.subject href=(link("dispatches", &query)) { (Plain(name)) } " " span.muted { "destination" } };
    let what = html! {
        @if *failed > 0 { (counted(failed, "dispatch has", "dispatches have")) " failed. " }
        @if *backlog > 0 { (counted(backlog, "dispatch waits", "dispatches wait")) " for it." }
    };
    Some(concern(
        word,
        subject,
        what,
        html! { @if let Some(time) = destination.down_until { "next try " (when(time.0)) } },
    ))
}
