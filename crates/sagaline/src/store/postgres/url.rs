//! Reads a URL so that no part of its password can reach an error or a log.

use sqlx::postgres::PgConnectOptions;

use crate::store::{StoreError, StoreResult};

/// sqlx logs any other parameter with its value.
const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

pub fn parse(url: &str) -> StoreResult<PgConnectOptions> {
    let malformed = || {
        StoreError::Refused(format!(
            "the PostgreSQL URL is malformed; write postgres://user:password@host:port/database, percent-encode the \
             password, and use no parameters but {}",
            PARAMETERS.join(", ")
        ))
    };
    let url = url.trim();
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let is_known =
        |pair: &str| pair.is_empty() || pair.split_once('=').is_some_and(|(name, _)| PARAMETERS.contains(&name));
    // After a bare `/`, the rest of a password would be read as the database's name, which the server quotes.
    let is_cut = url.contains('#') || address.splitn(4, '/').nth(3).is_some_and(|database| database.contains('@'));
    let settings = (!is_cut && query.split('&').all(is_known)).then(|| url.parse::<PgConnectOptions>().ok()).flatten();
    // PgBouncer refuses this setting, and we store no floats.
    Ok(settings.ok_or_else(malformed)?.extra_float_digits(None))
}
