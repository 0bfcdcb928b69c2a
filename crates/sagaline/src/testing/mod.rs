//! Tests sagas on the real engine, in process, on virtual time.
//!
//! - [`Test`] runs a saga with steps failed or replaced, and with crashes.
//! - [`explore`] tries every fault at every point, and checks an invariant after each.
//! - [`replay`] says which runs of a real database today's code would leave stuck.
//!
//! All need Tokio's current-thread runtime, which `#[tokio::test]` gives.

mod clock;
mod explore;
mod fault;
mod intercept;
mod replay;
mod stand_in;
mod supervisor;
mod test;

pub use explore::{Explore, Explored, FailingCase, explore};
pub use fault::Fault;
pub use intercept::{Intercepted, StoreCall};
pub use replay::{Replayed, WouldStick, replay};
pub use stand_in::StandIn;
pub use test::Test;
