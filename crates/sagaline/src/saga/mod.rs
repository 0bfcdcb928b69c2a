//! What saga authors call.

mod action;
mod attempt;
mod cx;
mod definition;
mod error;
mod registry;
mod retry;
mod step;

pub use action::Action;
pub use attempt::Attempt;
pub use cx::Cx;
pub use definition::{Saga, Value};
pub use error::{Error, Result};
pub(crate) use registry::{Admitted, Registry, Rejected};
pub(crate) use retry::Retries;
pub use retry::Retry;
pub use step::Step;
