//! The SQLite store: one connection that writes, and a few that read.

mod lane;
mod liveness;
mod open;
mod shared;
mod statements;

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, ErrorCode};
use tokio::sync::{Semaphore, oneshot};

use super::sql::{Access, Database, Memory, Work};
use super::{StoreError, StoreResult, WorkerId, async_trait};
use crate::backlog::Backlog;
use crate::host::{Host, Tokio};
use lane::Lane;
use liveness::Liveness;
use shared::Share;
pub(crate) use statements::{Statements as SqliteStatements, query as query_sqlite};

const READERS: usize = 4;

/// A SQLite file in WAL mode with `synchronous=FULL`, or a database in memory.
///
/// Several processes on one machine may open the same file. A network file system will not do.
#[derive(Clone)]
pub struct Sqlite(Arc<Connections>);

/// How to open a [`Sqlite`] store.
#[derive(Clone)]
pub struct SqliteOptions {
    /// How large readers may make the write-ahead log grow before writes wait for them. 256 MiB by default.
    pub wal_bytes: u64,
    /// Whose clock judges leases and wake times.
    pub host: Arc<dyn Host>,
    /// Whether it may create the file and the tables, and upgrade them. It may by default.
    pub migrate: bool,
}

impl Default for SqliteOptions {
    fn default() -> Self {
        Self { wal_bytes: 256 << 20, host: Arc::new(Tokio), migrate: true }
    }
}

struct Connections {
    options: SqliteOptions,
    /// Absolute, with links followed. A database in memory has none. It never waits for a disk, so it is used on the
    /// caller's thread, which also makes a simulation repeat exactly.
    file: Option<PathBuf>,
    idle_readers: Mutex<Vec<Connection>>,
    reader_slots: Arc<Semaphore>,
    writer: Mutex<Connection>,
    writes: Lane,
    sharing: Backlog<Box<dyn Share>>,
    liveness: Liveness,
    memory: Memory,
}

impl Sqlite {
    /// Opens the file at `location`, or `:memory:`. It creates the file and migrates the tables as needed.
    pub async fn open(location: impl AsRef<Path>, options: SqliteOptions) -> StoreResult<Self> {
        let location = location.as_ref().to_owned();
        let in_memory = location == Path::new(open::MEMORY);
        let open = move || {
            let (writer, file) = open::writer(&location, &options)?;
            Ok(Self(Arc::new(Connections {
                options,
                liveness: Liveness::new(file.clone()),
                file,
                idle_readers: Mutex::default(),
                reader_slots: Arc::new(Semaphore::new(READERS)),
                writer: Mutex::new(writer),
                writes: Lane::default(),
                sharing: Backlog::default(),
                memory: Memory::default(),
            })))
        };
        if in_memory { open() } else { off_thread(open).await }
    }

    /// Calls `job` with the connection that writes, when that is free.
    async fn with_writer<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let db = self.0.clone();
        let write = move || job(&mut *db.writer()?);
        if self.0.file.is_none() {
            return write();
        }
        let (done, output) = oneshot::channel();
        self.0.writes.queue(move || drop(done.send(write())));
        output.await.unwrap_or_else(|_| Err(stopped()))
    }

    /// A read is over before its caller sees any of it, so a slow caller never holds the log.
    async fn with_reader<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let db = self.0.clone();
        let Some(file) = db.file.clone() else { return job(&mut db.writer.lock()) };
        let slot = db.reader_slots.clone().acquire_owned().await;
        off_thread(move || {
            let _slot = slot;
            let idle = db.idle_readers.lock().pop();
            let mut reader = idle.map_or_else(|| open::reader(&file), Ok)?;
            let output = job(&mut reader);
            db.idle_readers.lock().push(reader);
            output
        })
        .await
    }
}

/// Runs `work` between `begin` and a commit, or a rollback if it fails.
fn in_transaction<T>(
    connection: &mut Connection,
    begin: &str,
    work: impl FnOnce(&mut Connection) -> StoreResult<T>,
) -> StoreResult<T> {
    // A panic may have left one open.
    if !connection.is_autocommit() {
        execute(connection, "ROLLBACK")?;
    }
    execute(connection, begin)?;
    let outcome = work(connection).and_then(|output| {
        execute(connection, "COMMIT").map(|_| output).map_err(|error| match error.sqlite_error_code() {
            // A deferred foreign key.
            Some(ErrorCode::ConstraintViolation) => error.into(),
            // It may still have reached the disk, so this is no refusal.
            _ => StoreError::Unavailable(error.to_string()),
        })
    });
    if !connection.is_autocommit() {
        execute(connection, "ROLLBACK")?;
    }
    outcome
}

pub(crate) fn execute(connection: &Connection, sql: &str) -> rusqlite::Result<usize> {
    connection.prepare_cached(sql)?.execute([])
}

impl Connections {
    /// SQLite starts its log afresh only at a moment when nobody reads it. Past the limit, we wait for one.
    fn writer(&self) -> StoreResult<MutexGuard<'_, Connection>> {
        let writer = self.writer.lock();
        // Not `metadata`: once a file's times have been read, Linux updates them at the next write, and the flush then
        // writes those too. SQLite holds no lock on this file, so closing it is safe.
        let size =
            self.file.as_ref().and_then(|file| File::open(beside(file, "-wal")).ok()?.seek(SeekFrom::End(0)).ok());
        let limit = self.options.wal_bytes;
        if size > Some(limit) && writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            return Err(StoreError::Unavailable(format!(
                "the log is over its limit of {limit} bytes (`wal_bytes`), and an open transaction holds it"
            )));
        }
        Ok(writer)
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn transact<T: Send + 'static>(&self, access: Access, work: Work<T>) -> StoreResult<T> {
        let host = self.0.options.host.clone();
        let begin = if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" };
        let job = move |connection: &mut Connection| {
            in_transaction(connection, begin, |connection| {
                work(&mut SqliteStatements { connection, host: &*host }).now_or_never().expect("statements never wait")
            })
        };
        if access == Access::Read { self.with_reader(job).await } else { self.with_writer(job).await }
    }

    async fn clock(&self) -> StoreResult<SystemTime> {
        Ok(self.0.options.host.now())
    }

    fn memory(&self) -> &Memory {
        &self.0.memory
    }

    fn registering(&self, worker: WorkerId, _: Duration) -> StoreResult<()> {
        self.0.liveness.hold(worker)
    }

    fn removed(&self, worker: WorkerId) {
        self.0.liveness.forget(worker);
    }

    fn has_died(&self, worker: WorkerId) -> bool {
        self.0.liveness.has_died(worker)
    }
}

/// Tokio's paused clock stands still during a blocking task, so tests on virtual time can use a real file.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> StoreResult<T> + Send + 'static) -> StoreResult<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Unavailable(error.to_string()))?
}

fn stopped() -> StoreError {
    StoreError::Unavailable("the writing thread has stopped".into())
}

fn beside(file: &Path, suffix: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, TooBig};
        match error.sqlite_error_code() {
            None | Some(ConstraintViolation | DatabaseCorrupt | TooBig) => Self::Refused(error.to_string()),
            Some(_) => Self::Unavailable(error.to_string()),
        }
    }
}
