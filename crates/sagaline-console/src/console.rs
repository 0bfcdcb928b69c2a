//! Puts the API and the pages behind one guard.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::routing::any;
use sagaline::Client;

use crate::access::{Auth, Hosts, guard};
use crate::problem::Problem;
use crate::{api, pages};

/// The HTTP API and the web pages for one engine's store.
///
/// ```
/// use axum::body::Body;
/// use axum::http::Request;
/// use sagaline_console::{Auth, Console, Token};
/// use tower::ServiceExt;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let engine = sagaline::Engine::builder(()).open(":memory:").await?;
/// let token = Token::random().read_only();
/// let bearer = format!("Bearer {}", token.secret());
/// let app = axum::Router::new().nest("/ops", Console::new(engine.client(), Auth::tokens([token])).router());
///
/// let request = Request::get("http://localhost/ops/api/runs").header("authorization", bearer);
/// assert_eq!(app.oneshot(request.body(Body::empty())?).await?.status(), 200);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Console(Settings);

#[derive(Debug)]
pub struct Settings {
    pub client: Client,
    pub auth: Auth,
    pub hosts: Hosts,
    pub environment: Option<String>,
}

impl Console {
    /// It shows and changes what `client` can, for those whom `auth` lets in.
    pub fn new(client: Client, auth: Auth) -> Self {
        Self(Settings { client, auth, hosts: Hosts::default(), environment: None })
    }

    /// Labels every page, so that nobody takes production for staging.
    #[must_use]
    pub fn environment(mut self, label: impl Into<String>) -> Self {
        self.0.environment = Some(label.into());
        self
    }

    /// Answers to this name or address in the `Host` header too, on any port. Loopback ones are always allowed.
    #[must_use]
    pub fn allow_host(mut self, name: impl AsRef<str>) -> Self {
        self.0.hosts.allow(name.as_ref());
        self
    }

    /// The router, to serve as it is or to nest under any path.
    pub fn router(self) -> Router {
        api::router()
            .merge(pages::router())
            // A fallback could not be nested under a path that has parameters.
            .route("/{*rest}", any(async || Problem::not_found("there is nothing at this path")))
            .method_not_allowed_fallback(async |method: Method| {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path does not take {method}"))
            })
            .layer(from_fn_with_state(Arc::new(self.0), guard))
    }
}
