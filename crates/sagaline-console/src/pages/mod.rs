//! The web pages. They are rendered here and work without their script, which only keeps them fresh.
//!
//! Links are relative, and each page's `base` element says where the console is mounted.

mod bulk;
mod chart;
mod dispatches;
mod events;
mod failed_dispatches;
mod forms;
mod layout;
mod login;
mod overview;
mod parts;
mod routes;
mod run;
mod runs;
mod value;
mod workers;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use maud::html;

use crate::access::{Caller, Site};
use crate::problem::{Problem, Result};
use layout::{Page, Section};

type Rendered = Result<Html<String>>;

pub fn router() -> Router {
    let style = async || {
        let parts = [include_str!("assets/frame.css"), include_str!("assets/parts.css"), sagaline_graph::STYLE];
        ([(CONTENT_TYPE, "text/css; charset=utf-8")], parts.concat())
    };
    let script = async || ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("assets/console.js"));
    Router::new()
        .route("/", get(overview::show))
        // Whether the mount's own path ends in a slash is up to the application, so links lead here.
        .route("/overview", get(overview::show))
        .route("/console.css", get(style))
        .route("/console.js", get(script))
        .route("/login", get(login::follow_link).post(login::submit))
        .route("/logout", post(login::log_out))
        .route("/runs", get(runs::list).post(runs::start))
        .route("/runs/{run}", get(run::show).post(run::act))
        .route("/runs/{run}/again", post(run::again))
        .route("/runs/{run}/messages", post(run::send))
        .route("/runs/{run}/reports", post(run::report))
        .route("/runs/{run}/trail/{entry}", get(run::show_entry))
        .route("/bulk", post(bulk::apply))
        .route("/bulk/{action}", get(bulk::confirm))
        .route("/events", get(events::list).post(events::publish))
        .route("/events/{event}", get(events::show))
        .route("/dispatches", get(dispatches::list))
        .route("/dispatches/{dispatch}", get(dispatches::show).post(dispatches::remedy))
        .route("/failed-dispatches", get(failed_dispatches::confirm).post(failed_dispatches::apply))
        .route("/routes", get(routes::show).post(routes::try_event))
        .route("/destinations", post(routes::pause_or_resume))
        .route("/workers", get(workers::show))
}

/// Keeps the status and the headers, and words the problem for a person.
pub fn with_problem_as_page(mut response: Response, site: &Site, caller: Option<&Caller>) -> Response {
    let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
    let explanation = html! {
        section.card.empty {
            h1 { (problem.title) }
            p #problem { (parts::sentence(&problem.detail)) }
            @if caller.is_some() { a.button href="overview" { "Go to the overview" } }
        }
    };
    let page = match caller {
        Some(caller) => Page::new(Section::None, problem.title).render(caller, explanation),
        None if response.status() == StatusCode::UNAUTHORIZED => {
            // Where a form was sent, there may be no page to come back to.
            login::page(site, if site.is_write { "" } else { site.here() }, None)
        }
        None => layout::bare(site, problem.title, explanation),
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(CONTENT_TYPE);
    (head, page).into_response()
}
