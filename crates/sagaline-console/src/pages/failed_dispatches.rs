//! Retrying or dismissing all failed dispatches that match a search, once the operator has seen how many that is.

use maud::html;
use sagaline::DispatchFilter;
use serde::Deserialize;

use super::forms::hidden;
use super::parts::{count, counted, done, heading, link};
use super::{Page, Rendered, Section};
use crate::access::Caller;
use crate::extract::{Form, Query};
use crate::ops::actions::{Remedy, check_count};
use crate::ops::search::{DispatchSearch, LONGEST_PAGE};

const MOST_DISPATCHES_COUNTED: usize = 10_000;

/// They are named one by one, so that none is touched which failed after the count. The form must name at least one.
#[derive(Deserialize)]
pub struct Counted {
    remedy: Remedy,
    numbers: Vec<i64>,
}

pub async fn confirm(caller: Caller, Query(search): Query<DispatchSearch>) -> Rendered {
    let (mut next, mut numbers) = (search.clone().unresolved_failures(), Vec::new());
    while let Some(mut filter) = next.take_if(|_| numbers.len() < MOST_DISPATCHES_COUNTED) {
        filter.paging.limit = LONGEST_PAGE;
        let page = caller.client.dispatches(filter.clone()).await?;
        numbers.extend(page.items.iter().map(|dispatch| dispatch.number));
        filter.paging.after = page.next;
        next = filter.paging.after.is_some().then_some(filter);
    }
    let amount = counted(numbers.len(), "dispatch", "dispatches");
    let content = html! {
        (heading("Failed dispatches", html! {}))
        form.card.stack method="post" action="failed-dispatches" {
            p { "Your search matches " (amount) " that failed or were misconfigured, and that nobody has dealt with." }
            @if next.is_some() { p { "More may match. These are the newest, so do this again for the rest." } }
            @for number in &numbers { (hidden("numbers", number)) }
            div.actions {
                @if !numbers.is_empty() {
                    button.primary name="remedy" value="retry" { "Retry " (amount) }
                    button name="remedy" value="dismiss" { "Dismiss " (amount) }
                }
                a.button href=(link("dispatches", &search)) { "Back to the search" }
            }
        }
    };
    Ok(Page::new(Section::Dispatches, "Failed dispatches").render(&caller, content))
}

pub async fn apply(caller: Caller, Form(Counted { remedy, numbers }): Form<Counted>) -> Rendered {
    // The count ends with a whole page, which may take it past its limit.
    check_count(numbers.len(), MOST_DISPATCHES_COUNTED + LONGEST_PAGE)?;
    let applied =
        remedy.apply(&caller.client, DispatchFilter { numbers, unresolved: true, ..Default::default() }).await?;
    let title = format!("{} {}", count(applied), if remedy == Remedy::Retry { "retried" } else { "dismissed" });
    Ok(Page::new(Section::Dispatches, &title).render(&caller, done(&title, html! {}, "dispatches")))
}
