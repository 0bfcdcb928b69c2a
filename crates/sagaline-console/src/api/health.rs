//! The probes, which need no token.

use std::time::Duration;

use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::Site;
use crate::problem::{Problem, Result};

const LONGEST_PROBE: Duration = Duration::from_secs(5);

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(health)).routes(routes!(readiness))
}

/// Check that the process answers
#[utoipa::path(get, path = "/healthz", tag = "health", security(()),
    responses((status = OK, description = "It does.", body = String, content_type = "text/plain")))]
async fn health() -> &'static str {
    "ok\n"
}

/// Check that the engine is open and its store answers
#[utoipa::path(get, path = "/readyz", tag = "health", security(()),
    responses((status = OK, description = "They are.", body = String, content_type = "text/plain")))]
async fn readiness(site: Site) -> Result<&'static str> {
    match tokio::time::timeout(LONGEST_PROBE, site.settings.client.ready()).await {
        Ok(Ok(())) => Ok("ok\n"),
        // Anyone may ask, and the store's own words may name hosts and files.
        _ => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the engine is shutting down, or its store is silent")),
    }
}
