//! Reads CloudEvents 1.0, in the structured, batched and binary modes of its HTTP binding.

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use percent_encoding::percent_decode;
use sagaline::{Client, Json, Plain, PublishCall};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::extract::JsonText;
use crate::ops::messages::NewEvent;
use crate::problem::{Problem, Result};

/// A CloudEvent with JSON data. Its source, id, type, data and `traceparent` are kept, and other attributes are not.
#[derive(Deserialize, ToSchema)]
pub struct CloudEvent {
    #[schema(pattern = r"^1\.0$")]
    specversion: String,
    /// It is unique within its source. An event that comes in is stored under the id `source#id`.
    #[schema(min_length = 1)]
    id: String,
    #[schema(min_length = 1)]
    source: String,
    #[schema(min_length = 1)]
    r#type: String,
    #[serde(default)]
    #[schema(value_type = Value)]
    data: Json,
    #[schema(ignore)]
    data_base64: Option<serde::de::IgnoredAny>,
    traceparent: Option<String>,
}

/// Whether the body is a CloudEvent, or a batch of them.
pub fn is_structured(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    media_type.to_ascii_lowercase().starts_with("application/cloudevents")
}

impl CloudEvent {
    /// `None` if the request does not claim to hold one.
    pub fn read(headers: &HeaderMap, body: &JsonText) -> Result<Option<Self>> {
        if is_structured(headers) {
            return body.decode("CloudEvent").map(Some);
        }
        let attribute = |name| Some(percent_decode(headers.get(name)?.as_bytes()).decode_utf8().ok()?.into_owned());
        let required = |name| {
            attribute(name).ok_or_else(|| Problem::bad_request(format!("a CloudEvent needs the header `{name}`")))
        };
        let Some(specversion) = attribute("ce-specversion") else { return Ok(None) };
        Ok(Some(Self {
            specversion,
            id: required("ce-id")?,
            source: required("ce-source")?,
            r#type: required("ce-type")?,
            data: body.decode("event's data")?,
            data_base64: None,
            traceparent: attribute("ce-traceparent"),
        }))
    }

    pub fn publish(self, client: &Client) -> Result<PublishCall> {
        if self.specversion != "1.0" {
            return Err(Problem::bad_request(format!("`specversion` must be 1.0, not `{}`", Plain(&self.specversion))));
        } else if self.source.is_empty() || self.id.is_empty() {
            return Err(Problem::bad_request("a CloudEvent's `source` and `id` may not be empty"));
        } else if self.data_base64.is_some() {
            return Err(Problem::bad_request("payloads are JSON, so send `data` and not `data_base64`"));
        }
        let traced = self.traceparent.map(|trace| client.metadata("traceparent", trace));
        // With the source escaped, no two pairs give one id.
        let id = format!("{}#{}", self.source.replace('%', "%25").replace('#', "%23"), self.id);
        let event = NewEvent { r#type: self.r#type, payload: self.data, id: Some(id) };
        Ok(event.publish(traced.as_ref().unwrap_or(client)))
    }
}
