//! The SQLite store: one connection that writes, and a few that read.

mod columns;
mod lane;
mod list;
mod liveness;
mod open;
mod read;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use tokio::sync::Semaphore;

use super::{
    Batch, Departure, Event, Filter, Loaded, Page, Reply, Row, Rows, RunInfo, Store, StoreError, StoreResult, Survey,
    WorkerId, async_trait,
};
use crate::host::{Host, Tokio};
use crate::journal::{RunId, Timestamp};
use lane::Lane;
use liveness::Liveness;

const READERS: usize = 4;

/// A SQLite file in WAL mode with `synchronous=FULL`, or a database in memory.
///
/// Several processes on one machine may open the same file. A network file system will not do.
#[derive(Clone)]
pub struct Sqlite(Arc<Database>);

/// How to open a [`Sqlite`] store.
#[derive(Clone)]
pub struct SqliteOptions {
    /// How large readers may make the write-ahead log grow before writes wait for them. 256 MiB by default.
    pub wal_bytes: u64,
    /// Whose clock judges leases and wake times.
    pub host: Arc<dyn Host>,
}

impl Default for SqliteOptions {
    fn default() -> Self {
        Self { wal_bytes: 256 << 20, host: Arc::new(Tokio) }
    }
}

struct Database {
    options: SqliteOptions,
    /// Absolute, with links followed. A database in memory has none. It never waits for a disk, so it is used on the
    /// caller's thread, which also makes a simulation repeat exactly.
    file: Option<PathBuf>,
    idle_readers: Mutex<Vec<Connection>>,
    reader_slots: Arc<Semaphore>,
    writer: Mutex<Connection>,
    writes: Lane,
    liveness: Liveness,
}

impl Sqlite {
    /// Opens the file at `location`, or `:memory:`. It creates the file and migrates the tables as needed.
    pub async fn open(location: impl AsRef<Path>, options: SqliteOptions) -> StoreResult<Self> {
        let location = location.as_ref().to_owned();
        let in_memory = location == Path::new(open::MEMORY);
        let open = move || {
            let (writer, file) = open::writer(&location, &options)?;
            Ok(Self(Arc::new(Database {
                options,
                liveness: Liveness::new(file.clone()),
                file,
                idle_readers: Mutex::default(),
                reader_slots: Arc::new(Semaphore::new(READERS)),
                writer: Mutex::new(writer),
                writes: Lane::default(),
            })))
        };
        if in_memory { open() } else { off_thread(open).await }
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &Connection, Timestamp) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let db = self.0.clone();
        let write = move || {
            let mut writer = db.writer.lock();
            db.bound_wal(&writer)?;
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let output = work(&db, &transaction, db.now())?;
            // A commit that fails may still have reached the disk, so it is never a refusal.
            transaction.commit().map_err(|error| StoreError::Unavailable(error.to_string()))?;
            Ok(output)
        };
        if self.0.file.is_none() {
            return write();
        }
        self.0
            .writes
            .run(write)
            .await
            .unwrap_or_else(|| Err(StoreError::Unavailable("the writing thread has stopped".into())))
    }

    /// A read is over before its caller sees any of it, so a slow caller never holds the log.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database, &Connection) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let db = self.0.clone();
        let Some(file) = db.file.clone() else { return work(&db, &db.writer.lock()) };
        let slot = db.reader_slots.clone().acquire_owned().await;
        off_thread(move || {
            let _slot = slot;
            let idle = db.idle_readers.lock().pop();
            let reader = idle.map_or_else(|| open::reader(&file), Ok)?;
            // Within one transaction, statements share a snapshot and its cached pages.
            let output = reader.unchecked_transaction().map_err(Into::into).and_then(|snapshot| work(&db, &snapshot));
            db.idle_readers.lock().push(reader);
            output
        })
        .await
    }
}

impl Database {
    fn now(&self) -> Timestamp {
        self.options.host.now().into()
    }

    /// SQLite starts its log afresh only at a moment when nobody reads it. Past the limit, we wait for one.
    fn bound_wal(&self, writer: &Connection) -> StoreResult<()> {
        let size = self.file.as_ref().and_then(|file| beside(file, "-wal").metadata().ok()).map(|wal| wal.len());
        let limit = self.options.wal_bytes;
        if size > Some(limit) && writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            return Err(StoreError::Unavailable(format!(
                "the log is over its limit of {limit} bytes (`wal_bytes`), and an open transaction holds it"
            )));
        }
        Ok(())
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn register(&self, worker: WorkerId, lease: Duration) -> StoreResult<()> {
        self.write(move |db, connection, now| {
            write::register(connection, worker, lease, now)?;
            db.liveness.hold(worker)
        })
        .await
    }

    async fn commit(&self, batch: Arc<Batch>) -> StoreResult<Vec<Reply>> {
        self.write(move |_, connection, now| write::commit(connection, &batch, now)).await
    }

    async fn remove(&self, worker: WorkerId, why: Departure) -> StoreResult<()> {
        if self.write(move |_, connection, now| write::remove(connection, worker, why, now)).await? {
            self.0.liveness.forget(worker);
        }
        Ok(())
    }

    async fn survey(&self, worker: WorkerId, sagas: Arc<[String]>) -> StoreResult<Survey> {
        self.read(move |db, connection| read::survey(connection, &db.liveness, worker, &sagas, db.now())).await
    }

    async fn runs(&self, ids: Vec<RunId>) -> StoreResult<Vec<RunInfo>> {
        self.read(move |_, connection| list::by_id(connection, &ids)).await
    }

    async fn load(&self, ids: Vec<RunId>) -> StoreResult<Vec<StoreResult<Loaded>>> {
        self.read(move |_, connection| read::load(connection, &ids)).await
    }

    async fn list(&self, filter: Filter) -> StoreResult<Page> {
        self.read(move |_, connection| list::by_filter(connection, &filter)).await
    }

    async fn journal(&self, run: RunId, which: Rows) -> StoreResult<Vec<Row>> {
        self.read(move |_, connection| read::journal(connection, run, which)).await
    }

    async fn signals(&self, run: RunId, skip: u32) -> StoreResult<Vec<Vec<u8>>> {
        self.read(move |_, connection| read::signals(connection, run, skip)).await
    }

    async fn published(&self, run: RunId, name: String) -> StoreResult<Option<Vec<u8>>> {
        self.read(move |_, connection| read::published(connection, run, &name)).await
    }

    async fn events(&self, run: RunId) -> StoreResult<Vec<Event>> {
        self.read(move |_, connection| read::events(connection, run)).await
    }
}

/// Tokio's paused clock stands still during a blocking task, so tests on virtual time can use a real file.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> StoreResult<T> + Send + 'static) -> StoreResult<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Unavailable(error.to_string()))?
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
