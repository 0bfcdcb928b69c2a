use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Plain, finite};

/// A value in its stored form: JSON text, passed on without being parsed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Option<Box<RawValue>>);

impl Json {
    /// The JSON text.
    pub fn text(&self) -> &str {
        self.0.as_deref().map_or("null", RawValue::get)
    }

    /// Parses the value. An error has the path of the field that did not fit.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        Self::parse(self.text())
    }

    pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
        // Tracking the path is slow, so only a second pass over a bad value does it.
        serde_json::from_str(text).map_err(|error| {
            let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
            tracked.err().map_or_else(|| Invalid::new("", error), Invalid::tracked)
        })
    }

    pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, limit_bytes: usize) -> Result<Self, Invalid> {
        let raw = serde_json::value::to_raw_value(value).map_err(|error| Invalid::new("", error))?;
        Self::check_size(raw.get(), limit_bytes)?;
        // serde_json writes NaN and infinity as null, so text without a null has neither.
        if raw.get().contains("null") {
            serde_path_to_error::serialize(value, finite::Check).map_err(Invalid::tracked)?;
        }
        Ok(Self(Some(raw)))
    }

    /// Encodes a value and decodes it again, which is how every replay will see it.
    pub(crate) fn round_trip<T>(value: &T, limit_bytes: usize) -> Result<(Self, T), Invalid>
    where
        T: Serialize + DeserializeOwned,
    {
        let json = Self::encode(value, limit_bytes)?;
        let decoded = json.decode()?;
        Ok((json, decoded))
    }

    /// Encodes one of the engine's own values, which have no floats and only text keys.
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self(Some(serde_json::value::to_raw_value(value).expect("the engine's values are valid JSON")))
    }

    pub(crate) fn check_size(text: &str, limit_bytes: usize) -> Result<(), Invalid> {
        match text.len() {
            size if size <= limit_bytes => Ok(()),
            size => Err(Invalid::new("", format!("{size} bytes is over the limit of {limit_bytes} (`value_bytes`)"))),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.text() == "null"
    }

    /// Whether two encodings of one type hold the same value, whatever the order of their keys.
    pub(crate) fn same_value(&self, other: &Self) -> bool {
        same_value(self.text(), other.text(), 128)
    }
}

/// Numbers are compared as text: a `serde_json::Value` would round those beyond 64 bits into one.
/// Raw JSON can nest without end, so below `depth` levels all is compared as text.
fn same_value(left: &str, right: &str, depth: u8) -> bool {
    fn both<'a, T: Deserialize<'a>>(left: &'a str, right: &'a str) -> Option<(T, T)> {
        serde_json::from_str(left).ok().zip(serde_json::from_str(right).ok())
    }
    if left == right || depth == 0 {
        left == right
    } else if let Some((left, right)) = both::<BTreeMap<String, &RawValue>>(left, right) {
        left.keys().eq(right.keys())
            && left.values().zip(right.values()).all(|(l, r)| same_value(l.get(), r.get(), depth - 1))
    } else if let Some((left, right)) = both::<Vec<&RawValue>>(left, right) {
        left.len() == right.len() && left.iter().zip(right).all(|(l, r)| same_value(l.get(), r.get(), depth - 1))
    } else {
        false
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Plain(self.text()))
    }
}

/// What is wrong with a value, and where in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    path: String,
    problem: String,
}

impl Invalid {
    /// `path` names the field, as in `lines[2].cents`. It is empty when the whole value is wrong.
    pub fn new(path: impl Into<String>, problem: impl fmt::Display) -> Self {
        Self { path: path.into(), problem: problem.to_string() }
    }

    /// The path of the field.
    pub fn path(&self) -> &str {
        &self.path
    }

    fn tracked(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = if error.path().iter().len() == 0 { String::new() } else { error.path().to_string() };
        Self::new(path, error.inner())
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "at `{}`: ", Plain(&self.path))?;
        }
        write!(f, "{}", Plain(&self.problem))
    }
}

impl std::error::Error for Invalid {}
