//! How our types are kept in columns.

use std::error::Error;
use std::str::FromStr;
use std::time::SystemTime;

use rusqlite::Row;
use rusqlite::types::{FromSqlError, Type};

use crate::journal::Timestamp;
use crate::store::Resolution;

pub fn millis(time: SystemTime) -> i64 {
    Timestamp::from(time).millis()
}

pub fn time(millis: i64) -> SystemTime {
    Timestamp::from(millis).into()
}

pub fn bytes(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes()?.to_vec())
}

pub fn parsed<T: FromStr<Err: Error + Send + Sync + 'static>>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    converted(row, column, str::parse)?.ok_or_else(|| FromSqlError::InvalidType.into())
}

/// Null gives `None`.
pub fn converted<T, E: Into<Box<dyn Error + Send + Sync>>>(
    row: &Row<'_>,
    column: usize,
    convert: impl FnOnce(&str) -> Result<T, E>,
) -> rusqlite::Result<Option<T>> {
    let converted = row.get_ref(column)?.as_str_or_null()?.map(convert).transpose();
    converted.map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

pub fn resolution(word: &str) -> Result<Resolution, &'static str> {
    match word {
        "repairing" => Ok(Resolution::Repairing),
        "repaired" => Ok(Resolution::Repaired),
        "dismissed" => Ok(Resolution::Dismissed),
        _ => Err("unknown resolution"),
    }
}
