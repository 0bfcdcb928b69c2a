//! Acting on all runs that match a search, once the operator has seen how many that is.

use maud::{Markup, html};
use sagaline::{Client, Filter, Status};

use super::forms::{field, hidden};
use super::parts::{card, counted, done, heading, link, sentence};
use super::{Page, Rendered, Section, runs};
use crate::access::Caller;
use crate::extract::{Form, Segments};
use crate::ops::actions::{Action, Bulk, MOST_RUNS_AT_ONCE};
use crate::ops::search::{LONGEST_PAGE, RunSearch};
use crate::problem::{Problem, Result};

const OFFERED: [Action; 4] = [Action::Resume, Action::Repair, Action::Dismiss, Action::Cancel];
const SHOWN: usize = 20;

pub fn buttons(search: &RunSearch) -> Markup {
    let search = RunSearch { after: None, limit: None, ..search.clone() };
    html! {
        @for action in OFFERED.into_iter().filter(|action| !statuses(*action, &search).is_empty()) {
            a.button href=(link(&format!("bulk/{}", action.word()), &search)) { (action.title()) " all…" }
        }
    }
}

pub async fn confirm(caller: Caller, path: Segments, Form(search): Form<RunSearch>) -> Rendered {
    let action = OFFERED.into_iter().find(|action| action.word() == path.text("action"));
    let action = action.ok_or_else(|| Problem::not_found("there is no such action"))?;
    let mut found = eligible(&caller.client, action, &search).await?;
    let ids: Vec<_> = found.runs.iter().map(|run| run.id).collect();
    found.runs.truncate(SHOWN);
    let title = format!("{} {}", action.title(), counted(ids.len(), "run", "runs"));
    let content = html! {
        (heading(&if ids.is_empty() { format!("Nothing to {}", action.word()) } else { format!("{title}?") }, html! {}))
        form.card.stack method="post" action="bulk" {
            p { (action.help()) " Only runs that match your search and whose status allows it are counted." }
            @if found.next.is_some() { p { "More may match. These are the newest, so do this again for the rest." } }
            (hidden("action", action.word()))
            @for id in &ids { (hidden("runs", id)) }
            @if action.takes_reason() && !ids.is_empty() { (field("Reason (optional)", "reason", None)) }
            div.actions {
                @if !ids.is_empty() { button.primary.danger[action == Action::Cancel] { (title) } }
                a.button href=(link("runs", &search)) { "Back to the search" }
            }
        }
        @if !ids.is_empty() {
            (card(if ids.len() > SHOWN { "The newest of them" } else { "The runs" }, runs::rows(&found)))
        }
    };
    Ok(Page::new(Section::Runs, &title).render(&caller, content))
}

pub async fn apply(caller: Caller, Form(bulk): Form<Bulk>) -> Rendered {
    let outcome = bulk.apply(&caller).await?;
    let title = format!("Asked to {} {}", bulk.action.word(), counted(outcome.count, "run", "runs"));
    let refusals = html! {
        @if !outcome.refused.is_empty() {
            p { (counted(outcome.refused.len(), "was", "were")) " refused:" }
            ul { @for problem in outcome.refused.iter().take(SHOWN) { li { (sentence(&problem.detail)) } } }
        }
    };
    Ok(Page::new(Section::Runs, &title).render(&caller, done(&title, refusals, "runs")))
}

/// Those that the search and the action both allow.
fn statuses(action: Action, search: &RunSearch) -> Vec<Status> {
    let is_wanted = |status: &Status| search.status.is_empty() || search.status.contains(status);
    Status::ALL.into_iter().filter(|status| action.applies_to(*status)).filter(is_wanted).collect()
}

async fn eligible(client: &Client, action: Action, search: &RunSearch) -> Result<sagaline::Page> {
    let (statuses, mut found) = (statuses(action, search), sagaline::Page::default());
    if statuses.is_empty() {
        return Ok(found);
    }
    let filter = Filter { statuses, unresolved: true, ..search.clone().into_filter()? };
    loop {
        let limit = LONGEST_PAGE.min(MOST_RUNS_AT_ONCE - found.runs.len());
        let page = client.list(Filter { after: found.next.take(), limit, ..filter.clone() }).await?;
        found.runs.extend(page.runs.into_iter().filter(|run| run.resolution.is_none()));
        found.next = page.next;
        if found.next.is_none() || found.runs.len() == MOST_RUNS_AT_ONCE {
            return Ok(found);
        }
    }
}
