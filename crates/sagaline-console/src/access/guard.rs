//! The layer around every route.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::origin::check_same_origin;
use super::{Caller, Site};
use crate::console::Settings;
use crate::pages;
use crate::problem::{Problem, Result};

/// Probes come by whatever address the machine has, and learn nothing but its health.
const PROBES: [&str; 2] = ["/healthz", "/readyz"];
const LOGIN_PAGE: [&str; 2] = ["/login", "/console.css"];
const POSTS_THAT_CHANGE_NOTHING: [&str; 3] = ["/logout", "/routes", "/api/routes/test"];

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
                      form-action 'self'; base-uri 'self'; frame-ancestors 'none'";
const ON_EVERY_REPLY: [(HeaderName, HeaderValue); 2] = [
    (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
];
const ON_PAGES: [(HeaderName, HeaderValue); 2] = [
    (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
    // With `no-referrer`, browsers would send our own forms with `Origin: null`.
    (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
];

pub async fn guard(State(settings): State<Arc<Settings>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let site = Site::of(&head, settings);
    let (caller, mut response) = match admit(&mut head, &site).await {
        Ok(caller) => (caller, next.run(Request::from_parts(head, body)).await),
        Err(problem) => (None, problem.into_response()),
    };
    if is_for_people(site.uri.path()) {
        response = pages::with_problem_as_page(response, &site, caller.as_deref());
        response.headers_mut().extend(ON_PAGES);
    }
    for (name, value) in ON_EVERY_REPLY {
        response.headers_mut().entry(name).or_insert(value);
    }
    response
}

async fn admit(request: &mut Parts, site: &Site) -> Result<Option<Arc<Caller>>> {
    let (path, is_write) = (site.uri.path(), site.is_write);
    if !PROBES.contains(&path) {
        site.settings.hosts.check(site.host.as_ref())?;
    }
    if is_write {
        check_same_origin(request, site.host.as_ref())?;
    }
    if PROBES.contains(&path) || LOGIN_PAGE.contains(&path) {
        request.extensions.insert(site.clone());
        return Ok(None);
    }
    let grant = site.settings.auth.grant(request, site).await.ok_or_else(Problem::unauthorized)?;
    if is_write && !grant.may_write && !POSTS_THAT_CHANGE_NOTHING.contains(&path) {
        return Err(Problem::forbidden("your access is read-only"));
    }
    let caller = Arc::new(Caller::new(site.clone(), grant)?);
    request.extensions.insert(caller.clone());
    Ok(Some(caller))
}

fn is_for_people(path: &str) -> bool {
    !(path.starts_with("/api/") || PROBES.contains(&path) || matches!(path, "/metrics" | "/openapi.json"))
}
