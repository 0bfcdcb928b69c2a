//! Runs, trails, events, dispatches and workers as the API gives them. Each is made `From` the library's type.
//!
//! Their fields are described in the OpenAPI document. Inputs, outputs and payloads pass through as raw JSON.

mod event;
mod fleet;
mod run;
pub(crate) mod schema;
mod time;
mod trail;

pub use event::{Dispatch, Event};
pub use fleet::Worker;
pub use run::Run;
pub(crate) use run::{Ending, Failure, Leftover};
pub(crate) use time::Time;
pub(crate) use trail::Entry;
pub use trail::Trail;

pub(crate) fn views<T, View: From<T>>(items: impl IntoIterator<Item = T>) -> Vec<View> {
    items.into_iter().map(View::from).collect()
}
