//! Tables for people, and JSON for scripts. Only results go to standard output.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sagaline::Plain;
pub use sagaline_console::counted;
use serde::Serialize;

const WIDEST_CELL: usize = 60;

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    pub fn one(self, json: impl Serialize, text: impl Display) -> Result<()> {
        if self.json { line(as_json(&json)?) } else { line(text) }
    }

    /// `View` is an item's form in JSON.
    pub fn list<T, View: From<T> + Serialize, const COLUMNS: usize>(
        self,
        items: Vec<T>,
        headings: [&str; COLUMNS],
        cells: impl Fn(&T) -> [String; COLUMNS],
    ) -> Result<()> {
        if self.json {
            return line(as_json(&items.into_iter().map(View::from).collect::<Vec<_>>())?);
        } else if items.is_empty() {
            eprintln!("There are none.");
            return Ok(());
        }
        line(table(headings, items.iter().map(cells)))
    }
}

pub fn table<const COLUMNS: usize>(headings: [&str; COLUMNS], rows: impl Iterator<Item = [String; COLUMNS]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(headings).add_rows(rows.map(|row| row.map(cell)));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

fn cell(text: String) -> String {
    let text = Plain(&text).to_string();
    text.char_indices().nth(WIDEST_CELL).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// JSON lets through some characters that a terminal obeys. They can stand only in strings, where an escape means the
/// same.
pub fn as_json(value: &impl Serialize) -> Result<String> {
    let mut json = String::new();
    for c in serde_json::to_string(value)?.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                json += &format!("\\u{:04x}", c as u32);
            }
            _ => json.push(c),
        }
    }
    Ok(json)
}

pub fn line(text: impl Display) -> Result<()> {
    line_is_read(text).map(drop)
}

/// Prints a line, and says no if its reader, such as `head`, has had enough. That is no error: the exit status still
/// has to tell how the command went.
pub fn line_is_read(text: impl Display) -> Result<bool> {
    match writeln!(std::io::stdout(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

pub fn time(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).unwrap_or(jiff::Timestamp::MAX).strftime("%F %TZ").to_string()
}

pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// It shows only on a terminal, and goes when it is dropped.
pub fn progress(doing: &'static str, total: Option<usize>) -> Result<ProgressBar> {
    let template = if total.is_some() { "{msg} {bar:30} {pos}/{len}" } else { "{spinner} {msg} {pos}" };
    let bar = total.map_or_else(ProgressBar::no_length, |total| ProgressBar::new(total as u64));
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear))
}

/// Up to `limit` items of a list, however many pages that takes. `page` is given a cursor and a size.
pub async fn gather<T>(
    limit: usize,
    page: impl AsyncFn(Option<sagaline::Cursor>, usize) -> Result<sagaline::Listed<T>, sagaline::CallError>,
) -> Result<Vec<T>> {
    let (mut items, mut after, bar) = (Vec::new(), None, progress("searching", None)?);
    while items.len() < limit {
        let listed = page(after, (limit - items.len()).min(1_000)).await?;
        items.extend(listed.items);
        bar.set_position(items.len() as u64);
        let Some(next) = listed.next else { return Ok(items) };
        after = Some(next);
    }
    bar.finish_and_clear();
    eprintln!("These are the newest {limit}. There may be more; raise --limit.");
    Ok(items)
}
