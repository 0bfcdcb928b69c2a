//! The small pieces that pages are made of. Users' text goes through `Plain`, and then through maud's escaping.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use sagaline::{Cursor, Plain, RunId};
use serde::Serialize;

use crate::explain::shortened;
use crate::json::Time;
pub use crate::numbers::{count, counted};

/// The colour of a status or an outcome. It is never the only sign of it.
pub fn tone(word: &str) -> &'static str {
    match word {
        "completed" | "complete" | "succeeded" | "repaired" | "alive" | "up" => "good",
        "failed" | "misconfigured" | "undo failed" | "down" | "dead" => "bad",
        "stuck" | "lost" | "in doubt" | "not served" | "will retry" | "attempt failed" | "cut off" => "doubt",
        "running" | "ongoing" | "repairing" | "undoing" => "active",
        "parked" | "waiting" | "paused" => "waiting",
        "compensated" | "undone" | "unwinding" => "undone",
        _ => "idle",
    }
}

pub fn badge(word: &str) -> Markup {
    html! { span.badge.(tone(word)) { (word) } }
}

pub fn status(status: &str, resolution: Option<sagaline::Resolution>) -> Markup {
    html! { (badge(status)) @if let Some(resolution) = resolution { " " (badge(resolution.as_str())) } }
}

/// The engine's messages put names in backticks.
pub fn prose(text: &str) -> Markup {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @for (place, part) in text.split(|c| c == '`' && is_balanced).enumerate() {
            @if place % 2 == 1 { code { (Plain(part)) } } @else { (Plain(part)) }
        }
    }
}

/// One of the engine's messages, which start in lower case and have no full stop.
pub fn sentence(message: &str) -> Markup {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    prose(&format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.')))
}

pub fn error_text(message: &str) -> Markup {
    html! { span.error { (shortened(message)) } }
}

pub fn duration(length: Duration) -> String {
    match length.as_secs() {
        0 => format!("{} ms", length.as_millis()),
        1..10 => format!("{:.1} s", length.as_secs_f64()),
        seconds @ 10..90 => format!("{seconds} s"),
        seconds @ 90..7_200 => format!("{} min", (seconds + 30) / 60),
        seconds @ 7_200..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", count(seconds / 86_400)),
    }
}

pub fn between(start: SystemTime, end: SystemTime) -> Duration {
    end.duration_since(start).unwrap_or_default()
}

/// How long ago, or how long from now.
pub fn when(time: SystemTime) -> Markup {
    let words = match time.elapsed() {
        Ok(past) if past.as_secs() < 10 => "just now".into(),
        Ok(past) => format!("{} ago", duration(past)),
        Err(ahead) => format!("in {}", duration(ahead.duration())),
    };
    html! { time datetime=(Time(time)) title=(Time(time).in_words()) { (words) } }
}

pub fn exact_time(time: SystemTime) -> Markup {
    html! { time datetime=(Time(time)) { (Time(time).in_words()) } }
}

/// The end of an id, since runs of one moment share its start.
pub fn run_link(id: RunId) -> Markup {
    let text = id.to_string();
    html! { a.mono href={ "runs/" (text) } title=(text) { "…" (text[text.len() - 8..]) } }
}

pub fn link(path: &str, query: &impl Serialize) -> String {
    match serde_html_form::to_string(query).unwrap_or_default() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

pub fn heading(title: &str, actions: Markup) -> Markup {
    html! { div.heading { h1 { (title) } div.actions { (actions) } } }
}

pub fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } } (content) } }
}

pub fn empty(title: &str, help: Markup) -> Markup {
    html! { div.empty { h3 { (title) } p { (help) } } }
}

/// What a bulk action came to, with the way back to its list.
pub fn done(title: &str, details: Markup, list: &str) -> Markup {
    html! {
        section.card.stack { h1 { (title) } (details) div.actions { a.button href=(list) { "Go to the " (list) } } }
    }
}

/// A heading that starts with `~` is for a column that phones leave out, as are the cells marked `.wide`.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { @for name in headings {
                    th.wide[name.starts_with('~')] scope="col" { (name.trim_start_matches('~')) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

/// Those that have no value are left out.
pub fn facts<'a>(all: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in all { @if let Some(value) = value { dt { (Plain(name)) } dd { (value) } } }
        }
    }
}

pub fn text(text: &str) -> Markup {
    html! { (Plain(text)) }
}

/// The foot of a list. `link_after` gives the same search from another place.
pub fn pager(
    is_full: bool,
    is_first: bool,
    next: Option<Cursor>,
    link_after: impl Fn(Option<String>) -> String,
) -> Markup {
    html! {
        @if !is_first || next.is_some() {
            footer.pager {
                @if !is_first { a.button href=(link_after(None)) { "Newest" } }
                @if let Some(Cursor(next)) = next {
                    @if !is_full { span.muted { "Older ones have not been searched yet." } }
                    a.button rel="next" href=(link_after(Some(next))) {
                        @if is_full { "Older" } @else { "Search further" }
                    }
                }
            }
        }
    }
}
