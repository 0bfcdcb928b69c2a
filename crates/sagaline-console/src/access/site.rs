//! The console as one request reaches it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, Uri};
use axum::response::Redirect;

use crate::console::Settings;
use crate::problem::{Problem, Result};

#[derive(Clone)]
pub struct Site {
    pub settings: Arc<Settings>,
    /// Where it is mounted, with no slash at the end.
    pub base: String,
    /// What was asked for, below that.
    pub uri: Uri,
    /// Whether its method is one that may change something.
    pub is_write: bool,
    pub(super) host: Option<Authority>,
}

impl Site {
    pub(super) fn of(request: &Parts, settings: Arc<Settings>) -> Self {
        let whole = request.extensions.get::<OriginalUri>().map_or(&request.uri, |original| original).path();
        // At the very path that a router is nested under, axum makes up a slash that the request did not have.
        let base = whole.strip_suffix(request.uri.path()).unwrap_or(whole).to_owned();
        let header = request.headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()).ok());
        let host = header.unwrap_or_else(|| request.uri.authority().cloned());
        Self { settings, base, uri: request.uri.clone(), is_write: !request.method.is_safe(), host }
    }

    /// Where it is mounted, as a path.
    pub fn mount(&self) -> &str {
        if self.base.is_empty() { "/" } else { &self.base }
    }

    /// The path and query that were asked for, as a link.
    pub fn here(&self) -> &str {
        self.uri.path_and_query().map_or("", |target| target.as_str().trim_start_matches('/'))
    }

    /// Leads to one of the console's own pages, whatever `link` holds.
    pub fn redirect(&self, link: &str) -> Redirect {
        let is_ours = link.starts_with(|c: char| c.is_ascii_lowercase()) && link.bytes().all(|b| b.is_ascii_graphic());
        Redirect::to(&format!("{}/{}", self.base, if is_ours { link } else { "overview" }))
    }

    /// Browsers share cookies between ports, so two consoles on one machine need two names.
    pub fn cookie_name(&self) -> String {
        format!("sagaline-{}", self.host.as_ref().and_then(Authority::port_u16).unwrap_or_default())
    }
}

impl<S: Sync> FromRequestParts<S> for Site {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let site = request.extensions.get().cloned();
        site.ok_or_else(|| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "this route is not behind the guard"))
    }
}
