//! The engine through its public API, on a real SQLite file. Nearly all tests run on virtual time.

mod api_shapes;
mod callers;
mod cancelling;
mod cost;
mod deploys;
mod doubt;
mod engine_trouble;
mod events;
mod kills;
mod misuse;
mod operating;
mod recovery;
mod retries;
mod sqlite;
mod support;
mod time;
mod tracing;
mod unwinding;
mod values;
