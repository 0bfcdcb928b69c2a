//! Opens connections, and brings the tables to this version.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::SqliteOptions;
use crate::journal::Plain;
use crate::store::{StoreError, StoreResult, check_version, not_migrated};

/// Migration n brings the tables from version n - 1 to n.
const MIGRATIONS: &[&str] = &[include_str!("0001_runs.sql")];

pub const MEMORY: &str = ":memory:";
const BUSY_PAUSE: Duration = Duration::from_micros(500);
const BUSY_PAUSES: i32 = 2_000;
/// Others may be opening or migrating the same file. Each try can wait out the busy pauses.
const OPEN_TRIES: u32 = 30;

pub fn writer(location: &Path, options: &SqliteOptions) -> StoreResult<(Connection, Option<PathBuf>)> {
    let name = location.to_string_lossy();
    if name == MEMORY {
        tracing::warn!("the store is in memory: runs will not survive this process");
    } else if name.trim().is_empty() {
        return Err(StoreError::Refused("the store has no name; give a file path, or `:memory:`".into()));
    } else if ["host=", "dbname=", "password="].iter().any(|keyword| name.to_lowercase().contains(keyword)) {
        return Err(StoreError::Refused("this looks like a connection string; give a `postgres://` URL".into()));
    } else if name.contains("://") || name.starts_with("file:") || name.starts_with("sqlite:") {
        // The rest of a URL may hold a password.
        let scheme = Plain(name.split(':').next().unwrap_or_default());
        return Err(StoreError::Refused(format!("`{scheme}:` URLs are not stores; give a file path, or `:memory:`")));
    }
    let refuse =
        |problem: &dyn std::fmt::Display| StoreError::Refused(format!("cannot open `{}`: {problem}", Plain(&name)));
    if !options.migrate && !location.exists() {
        return Err(refuse(&"there is no such file"));
    }
    let mut tries = 1..OPEN_TRIES;
    let connection = loop {
        match prepare(location, options) {
            Ok(Ok(connection)) => break connection,
            Ok(Err(problem)) => return Err(refuse(&problem)),
            Err(error) => match error.sqlite_error_code() {
                // Changing the journal mode can report this without calling the busy handler.
                Some(ErrorCode::DatabaseBusy) if tries.next().is_some() => std::thread::sleep(20 * BUSY_PAUSE),
                Some(ErrorCode::NotADatabase) => return Err(refuse(&"it is not a SQLite database")),
                Some(ErrorCode::CannotOpen) => {
                    return Err(refuse(&"its folder must exist and be writable, and it must not be a folder itself"));
                }
                _ => return Err(refuse(&error)),
            },
        }
    };
    let file = (name != MEMORY).then(|| location.canonicalize()).transpose().map_err(|error| refuse(&error))?;
    Ok((connection, file))
}

pub fn reader(file: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.pragma_update(None, "query_only", true)?;
    Ok(connection)
}

fn connect(location: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    #[allow(unused_mut, reason = "only newer versions of rusqlite need it")]
    let mut connection = Connection::open_with_flags(location, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise SQLite prepares a statement anew whenever a value that it binds could change the plan.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // SQLite's own handler pauses for up to 100 ms, and so misses the gaps between another worker's batches.
    connection.busy_handler(Some(|pauses| {
        std::thread::sleep(BUSY_PAUSE);
        pauses < BUSY_PAUSES
    }))?;
    Ok(connection)
}

/// The inner error says why a sound database will not do.
fn prepare(location: &Path, options: &SqliteOptions) -> rusqlite::Result<Result<Connection, String>> {
    let mut connection = connect(location, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    // Look before any write, so that a file which we refuse stays as it was.
    let version = match known_version(&connection)? {
        Ok(version) => version,
        Err(problem) => return Ok(Err(problem)),
    };
    if version < MIGRATIONS.len() && !options.migrate {
        return Ok(Err(not_migrated(version)));
    } else if connection.is_readonly("main")? {
        return Ok(Err("it is read-only".into()));
    }
    // A small commit writes a page of every table and index that it touches. This counts only for a new file.
    connection.pragma_update(None, "page_size", 2048)?;
    let mode: String = connection.pragma_update_and_check(None, "journal_mode", "WAL", |row| row.get(0))?;
    if mode != "wal" && location != Path::new(MEMORY) {
        return Ok(Err("its file system does not support SQLite's WAL mode".into()));
    }
    // On macOS only `fullfsync` reaches the disk. A log that has grown is cut back once it starts afresh. A savepoint
    // would spill to a folder for temporary files, and a container may have none.
    connection.execute_batch(&format!(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = {};",
        options.wal_bytes / 4
    ))?;
    if version < MIGRATIONS.len() {
        return Ok(migrate(&mut connection)?.map(|()| connection));
    }
    Ok(Ok(connection))
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<Result<(), String>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Not `user_version`, which belongs to the application that shares the file.
    transaction.execute_batch("CREATE TABLE IF NOT EXISTS sagaline_migrations (version INTEGER PRIMARY KEY) STRICT")?;
    let version = match known_version(&transaction)? {
        Ok(version) => version,
        Err(problem) => return Ok(Err(problem)),
    };
    for (version, migration) in (1..).zip(MIGRATIONS).skip(version) {
        transaction.execute_batch(migration)?;
        transaction.execute("INSERT INTO sagaline_migrations VALUES (?1)", [version])?;
    }
    transaction.commit().map(Ok)
}

fn known_version(connection: &Connection) -> rusqlite::Result<Result<usize, String>> {
    let exists = connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'sagaline_migrations'")?.exists([])?;
    let newest = "SELECT coalesce(max(version), 0) FROM sagaline_migrations";
    let version = if exists { connection.query_row(newest, [], |row| row.get(0))? } else { 0 };
    Ok(check_version(version, MIGRATIONS.len()))
}
