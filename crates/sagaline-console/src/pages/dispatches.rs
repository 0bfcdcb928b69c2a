//! Dispatches: searching for them, and one with its attempts.

use axum::response::Redirect;
use maud::{Markup, html};
use sagaline::{Dispatch, DispatchAttempt, DispatchFilter, DispatchStatus, Plain, Resolution};
use serde::Deserialize;

use super::forms::{field, filter, hidden, status_chips};
use super::parts::{
    self, badge, card, empty, error_text, facts, heading, link, pager, run_link, status, table, text, when,
};
use super::{Page, Rendered, Section};
use crate::access::Caller;
use crate::extract::{Form, Segments};
use crate::ops::actions::Remedy;
use crate::ops::search::DispatchSearch;
use crate::problem::Result;

const ATTEMPTS_SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct Choice {
    remedy: Remedy,
}

pub async fn list(caller: Caller, Form(search): Form<DispatchSearch>) -> Rendered {
    let wanted = DispatchFilter::from(search.clone());
    let (limit, page) = (wanted.paging.limit, caller.client.dispatches(wanted).await?);
    let link_after = |path, after| link(path, &DispatchSearch { after, ..search.clone() });
    let list_after = |after| link_after("dispatches", after);
    let in_bulk = html! {
        @if caller.grant.may_write {
            a.button href=(link_after("failed-dispatches", None)) { "Retry or dismiss the failed…" }
        }
    };
    let content = html! {
        (heading("Dispatches", in_bulk))
        (search_form(&caller, &search))
        section.card {
            @if page.items.is_empty() {
                (empty("No dispatches here", html! { "An event gets one for each route that matches it." }))
            } @else {
                (rows(&page.items))
            }
            (pager(page.items.len() == limit, search.after.is_none(), page.next.clone(), list_after))
        }
    };
    Ok(Page::new(Section::Dispatches, "Dispatches").render(&caller, content))
}

pub async fn show(caller: Caller, path: Segments) -> Rendered {
    let (dispatch, attempts) = caller.client.dispatch(path.parsed("dispatch")?).await?;
    let is_ongoing = dispatch.status == DispatchStatus::Ongoing;
    let details = facts([
        ("Event", Some(html! { a href={ "events/" (dispatch.event) } { (Plain(&dispatch.event_type)) } })),
        ("Event id", Some(html! { span.mono { (Plain(&dispatch.event_id)) } })),
        ("Tenant", Some(text(&dispatch.tenant))),
        ("Next attempt", dispatch.due_at.map(when)),
        ("Repeats", dispatch.retry_of.map(|first| html! { a href={ "dispatches/" (first) } { "dispatch " (first) } })),
        ("Run", dispatch.run.map(run_link)),
    ]);
    let content = html! {
        div.stack #dispatch data-live {
            div.heading {
                div {
                    p.crumbs { a href="dispatches" { "Dispatches" } " / " (dispatch.number) }
                    h1 {
                        "To " (Plain(&dispatch.destination)) " " (status(dispatch.status.as_str(), dispatch.resolution))
                    }
                }
                @if caller.grant.may_write && !is_ongoing { (remedies(&dispatch)) }
            }
            div.columns { (card("Attempts", history(&attempts))) (card("Details", details)) }
        }
    };
    let page = Page::new(Section::Dispatches, format!("Dispatch {}", dispatch.number));
    Ok(if is_ongoing { page.live(&caller) } else { page }.render(&caller, content))
}

/// It leads to the event, whose page shows the old dispatch and the new one.
pub async fn remedy(caller: Caller, path: Segments, Form(Choice { remedy }): Form<Choice>) -> Result<Redirect> {
    let (dispatch, _) = remedy.apply_to_one(&caller.client, path.parsed("dispatch")?).await?;
    Ok(caller.site.redirect(&format!("events/{}", dispatch.event)))
}

pub fn rows(dispatches: &[Dispatch]) -> Markup {
    let rows = html! {
        @for dispatch in dispatches {
            @let error = dispatch.error.as_ref().filter(|_| dispatch.status != DispatchStatus::Complete);
            tr {
                td {
                    a.subject href={ "dispatches/" (dispatch.number) } { (Plain(&dispatch.destination)) }
                    @if let Some(error) = error { div.more { (error_text(error)) } }
                }
                td { (status(dispatch.status.as_str(), dispatch.resolution)) }
                td.wide { a href={ "events/" (dispatch.event) } { (Plain(&dispatch.event_type)) } }
                td.wide { (Plain(&dispatch.tenant)) }
                td.wide.muted.tight {
                    (dispatch.attempts) @if let Some(due) = dispatch.due_at { ", next " (when(due)) }
                }
            }
        }
    };
    table(&["Destination", "Status", "~Event", "~Tenant", "~Attempts"], rows)
}

fn history(attempts: &[DispatchAttempt]) -> Markup {
    let mut newest: Vec<_> = attempts.iter().collect();
    newest.sort_by_key(|attempt| std::cmp::Reverse(attempt.number));
    let rows = html! {
        @for attempt in newest.into_iter().take(ATTEMPTS_SHOWN) {
            tr {
                td.muted { (attempt.number) }
                td {
                    (badge(attempt.result.as_str())) @if let Some(error) = &attempt.error {
                        div.more { (error_text(error)) }
                    }
                }
                td.muted.tight { (when(attempt.at)) }
                td.wide.muted.tight { (attempt.took.map(parts::duration).unwrap_or_default()) }
            }
        }
    };
    match attempts.is_empty() {
        true => {
            empty("No attempt has ended yet", html! { "It may be delayed, or its destination paused or not served." })
        }
        false => table(&["No.", "Result", "Began", "~Took"], rows),
    }
}

fn remedies(dispatch: &Dispatch) -> Markup {
    let has_failed = DispatchStatus::FAILURES.contains(&dispatch.status);
    html! {
        form.actions method="post" action={ "dispatches/" (dispatch.number) } {
            @if dispatch.resolution != Some(Resolution::Retried) {
                button.primary[has_failed] name="remedy" value="retry" {
                    @if has_failed { "Retry" } @else { "Deliver again" }
                }
            }
            @if has_failed && dispatch.resolution.is_none() { button name="remedy" value="dismiss" { "Dismiss" } }
        }
    }
}

fn search_form(caller: &Caller, search: &DispatchSearch) -> Markup {
    let fields = html! {
        (field("Destination", "destination", search.destination.as_deref()))
        (field("Event type", "type", search.r#type.as_deref()))
        @if let Some(event) = search.event { (hidden("event", event)) }
        @if caller.sees_all_tenants() { (field("Tenant", "tenant", search.tenant.as_deref())) }
    };
    let is_ticked = |word: &str| word.parse().is_ok_and(|status| search.status.contains(&status));
    let chips = status_chips(&DispatchStatus::ALL.map(DispatchStatus::as_str), is_ticked, search.unresolved);
    filter("dispatches", fields, None, chips)
}
