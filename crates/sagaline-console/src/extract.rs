//! Reads the parts of a request, within limits, and says exactly what is wrong with them.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use sagaline::{Json, Plain, RunHandle};
use serde::Deserializer;
use serde::de::DeserializeOwned;

use crate::access::Caller;
use crate::problem::{Problem, Result};

/// What a body may hold beside one value of the largest size, and all that a stranger may send.
const ENVELOPE_BYTES: usize = 64 << 10;
const LONGEST_UPLOAD: Duration = Duration::from_secs(60);

/// The variable parts of the path. They go by name, since the path that the console is mounted under may have some.
pub struct Segments(RawPathParams);

/// The run that the path names, if the caller may see it.
pub struct FoundRun(pub RunHandle<Json>);

/// The query of a call. No parameter may be left empty.
pub struct Query<T>(pub T);

/// The fields of an HTML form, from the query or else the body. One that was left blank counts as absent.
pub struct Form<T>(pub T);

/// A body that should be JSON, as text. An empty one stands for `null`.
pub struct JsonText(pub String);

pub struct JsonBody<T>(pub T);

impl Segments {
    pub fn text(&self, name: &str) -> &str {
        self.0.iter().filter(|(key, _)| *key == name).last().map_or("", |(_, value)| value)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        let text = self.text(name);
        text.parse().map_err(|why| Problem::not_found(format!("there is no {name} `{}`: {why}", Plain(text))))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Segments {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        RawPathParams::from_request_parts(request, state).await.map(Self).map_err(Problem::bad_request)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for FoundRun {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let id = Segments::from_request_parts(request, state).await?.parsed("run")?;
        Ok(Self(Caller::from_request_parts(request, state).await?.client.by_id(id).await?))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let query = request.uri.query().unwrap_or_default().as_bytes();
        let decoded = decode("query", serde_html_form::Deserializer::from_bytes(query))?;
        // An empty number decodes as no filter at all, so a script's unset variable would match everything.
        if let Some((name, _)) = form_urlencoded::parse(query).find(|(_, value)| value.is_empty()) {
            let detail = format!("`{}` may be left out, but not left empty", Plain(&name));
            return Err(Problem::bad_request(detail).in_field(&name));
        }
        Ok(Self(decoded))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Form<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        // Percent-encoding can triple a value.
        let encoded = match request.method().is_safe() {
            true => Bytes::copy_from_slice(request.uri().query().unwrap_or_default().as_bytes()),
            false => read_body(request, 3).await?,
        };
        let filled = form_urlencoded::parse(&encoded).filter(|(_, value)| !value.trim().is_empty());
        let filled = form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
        decode("form", serde_html_form::Deserializer::from_bytes(filled.as_bytes())).map(Self)
    }
}

impl JsonText {
    /// Drops what editors and browsers add. Valid JSON has line breaks only between its tokens.
    pub fn clean(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        Self(if text.is_empty() { "null".into() } else { text.replace("\r\n", "\n") })
    }

    pub fn decode<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        let mut json = serde_json::Deserializer::from_str(&self.0);
        let value = decode(what, &mut json)?;
        json.end().map(|()| value).map_err(|why| Problem::bad_request(format!("the {what} is not valid: {why}")))
    }
}

impl<S: Sync> FromRequest<S> for JsonText {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let bytes = read_body(request, 1).await?;
        let text = str::from_utf8(&bytes).map_err(|why| Problem::bad_request(format!("the body is not UTF-8: {why}")));
        text.map(Self::clean)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        JsonText::from_request(request, state).await?.decode("body").map(Self)
    }
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<&str>> {
    let key = headers.get("idempotency-key").map(|key| str::from_utf8(key.as_bytes())).transpose();
    let key = key.map_err(|_| Problem::bad_request("the `Idempotency-Key` header is not UTF-8"))?;
    if key == Some("") {
        return Err(Problem::bad_request("the `Idempotency-Key` header is empty"));
    }
    // The header's specification puts the key in quotes, and most callers do not.
    Ok(key.map(|key| key.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(key)))
}

/// For a call that would create a second thing if it were repeated, whatever the header says.
pub fn refuse_idempotency_key(headers: &HeaderMap, instead: &str) -> Result<()> {
    match idempotency_key(headers)? {
        Some(_) => Err(Problem::bad_request(format!("this call takes no `Idempotency-Key`; {instead}"))),
        None => Ok(()),
    }
}

fn decode<'a, T: DeserializeOwned>(what: &str, from: impl Deserializer<'a>) -> Result<T> {
    serde_path_to_error::deserialize(from).map_err(|error| {
        let path = if error.path().iter().len() == 0 { String::new() } else { error.path().to_string() };
        let place = if path.is_empty() { String::new() } else { format!(" at `{}`", Plain(&path)) };
        let why = error.inner().to_string();
        Problem::bad_request(format!("the {what} is not valid{place}: {}", Plain(&why))).in_field(&path)
    })
}

async fn read_body(request: Request, bytes_per_byte: usize) -> Result<Bytes> {
    let value_bytes = request.extensions().get::<Arc<Caller>>().map_or(0, |caller| caller.client.limits().value_bytes);
    let limit = value_bytes.saturating_mul(bytes_per_byte).saturating_add(ENVELOPE_BYTES);
    let too_large = || {
        let detail = format!("the body is over the limit of {limit} bytes, which follows from `value_bytes`");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    };
    if request.body().size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(LONGEST_UPLOAD, Limited::new(request.into_body(), limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::bad_request(format!("the body could not be read: {error}"))),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {LONGEST_UPLOAD:?}"))),
    }
}
