//! A run's records, and the pure fold from records to state. Nothing here does I/O or knows another module.

mod ending;
mod failure;
mod finite;
mod id;
mod record;
mod state;
mod step;
mod text;
mod time;
mod value;

pub use ending::{Ending, Leftover, Status};
pub use failure::{Failure, FailureKind};
pub use id::RunId;
pub use record::Row;
pub(crate) use record::{Emitted, EntryId, Kind, Name, Position, ROOT, Record, RowBuffer};
pub(crate) use state::{Outcome, State};
pub(crate) use step::{Phase, Progress, UndoKind, Undos};
pub(crate) use text::Plain;
pub(crate) use time::Timestamp;
pub use value::{Invalid, Json};
