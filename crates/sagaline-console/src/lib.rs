//! Sagaline's HTTP API and web console, as an axum router that an application mounts under any path.
//!
//! ```no_run
//! use sagaline_console::{Auth, Console, Token};
//!
//! # async fn serve(engine: sagaline::Engine) -> Result<(), Box<dyn std::error::Error>> {
//! let token = Token::new(std::env::var("CONSOLE_TOKEN")?)?;
//! println!("http://localhost:8080/ops/{}", token.login_path());
//!
//! let console = Console::new(engine.client(), Auth::tokens([token])).environment("staging");
//! let app = axum::Router::new().nest("/ops", console.router());
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8080").await?, app).await?;
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

mod access;
mod api;
mod console;
mod explain;
mod extract;
pub mod json;
mod numbers;
mod ops;
mod pages;
mod problem;

pub use access::{Auth, Grant, Token, TokenError};
pub use console::Console;
pub use explain::explain;
// For `sagaline-cli` alone.
#[doc(hidden)]
pub use numbers::counted;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/console.md")]
struct CodeInTheDocs;
