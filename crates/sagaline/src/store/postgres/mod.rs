//! The PostgreSQL store: one connection that commits, and a pool for all else.

mod news;
mod schema;
mod statements;
mod url;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, Row};
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::sql::{Access, Database, Memory, Work, locked, stale};
use super::{StoreError, StoreResult, WorkerId, async_trait};
use crate::host::Host;
use crate::journal::Timestamp;
use news::News;
use schema::Schema;
use statements::Statements;

const OLDEST_VERSION: i32 = 15;
const POOL_SIZE: u32 = 8;
/// A connection that is silent for this long is given up, and the engine tries again on another.
const PATIENCE: Duration = Duration::from_secs(30);

/// A schema of its own in PostgreSQL 15 or later, which any number of workers may share.
#[derive(Clone)]
pub struct Postgres(Arc<Server>);

/// How to open a [`Postgres`] store.
#[derive(Clone)]
pub struct PostgresOptions {
    /// Where its tables are. It is `sagaline` by default, and is created if need be.
    pub schema: String,
    /// For tests on virtual time: a clock to judge leases and wake times by, in place of the server's.
    pub test_clock: Option<Arc<dyn Host>>,
    /// Whether it may create the schema and the tables, and upgrade them. It may by default.
    pub migrate: bool,
}

impl Default for PostgresOptions {
    fn default() -> Self {
        Self { schema: "sagaline".into(), test_clock: None, migrate: true }
    }
}

pub struct Server {
    pool: PgPool,
    schema: Schema,
    /// No pooler stands between, so a session keeps its prepared statements and can listen.
    is_direct: bool,
    test_clock: Option<Arc<dyn Host>>,
    /// It is not the pool's, so that commits go on when the application has taken all of that.
    writer: Mutex<Option<PgConnection>>,
    /// Transactional steps may wait for long, and leave part of the pool to the engine's reads.
    step_slots: Semaphore,
    lease_ms: AtomicU64,
    memory: Memory,
    news: Arc<News>,
    _news_tasks: Option<JoinSet<()>>,
}

impl Postgres {
    /// Connects to a `postgres://` URL, and migrates the tables as needed. `sslmode`, `sslrootcert` and the `PG…`
    /// variables of the environment mean what they do to libpq.
    pub async fn connect(url: &str, options: PostgresOptions) -> StoreResult<Self> {
        let settings = url::parse(url)?;
        // A pool would try again in silence, and then say only that it timed out.
        Self::patiently(settings.connect()).await.map_err(cannot_open)?.close().await?;
        Self::with_pool(PgPoolOptions::new().max_connections(POOL_SIZE).connect_lazy_with(settings), options).await
    }

    /// Like [`connect`](Self::connect), with the application's pool. It changes no setting of that pool's sessions,
    /// and opens two connections besides.
    pub async fn with_pool(pool: PgPool, options: PostgresOptions) -> StoreResult<Self> {
        let schema = Schema::new(&options.schema)?;
        let prepared = async {
            let mut connection = pool.acquire().await?;
            check_server(&mut connection).await?;
            schema.migrate(&mut connection, options.migrate).await
        };
        prepared.await.map_err(cannot_open)?;
        let (is_direct, news) = (is_direct(&pool).await, Arc::new(News::default()));
        Ok(Self(Arc::new(Server {
            _news_tasks: (is_direct && options.test_clock.is_none()).then(|| news.start(&pool, &schema.name)),
            step_slots: Semaphore::new((pool.options().get_max_connections() as usize * 3 / 4).max(1)),
            pool,
            schema,
            is_direct,
            test_clock: options.test_clock,
            writer: Mutex::new(None),
            lease_ms: AtomicU64::new(6_000),
            memory: Memory::default(),
            news,
        })))
    }

    /// On a connection of its pool.
    pub(crate) fn statements<'a>(&'a self, connection: &'a mut PgConnection) -> Statements<'a> {
        Statements { connection, server: &self.0, is_direct: self.0.is_direct }
    }

    /// On any other, which may go through a pooler.
    pub(crate) fn foreign_statements<'a>(&'a self, connection: &'a mut PgConnection) -> Statements<'a> {
        Statements { is_direct: false, ..self.statements(connection) }
    }

    /// A transaction for the application's statements, with the session's own settings but for its safety.
    pub(crate) async fn begin(
        &self,
    ) -> StoreResult<(Option<SemaphorePermit<'_>>, sqlx::Transaction<'static, sqlx::Postgres>)> {
        let (slot, begin) = (self.0.step_slots.acquire().await.ok(), format!("BEGIN; {}", self.0.timeouts()));
        Ok((slot, Self::patiently(self.0.pool.begin_with(AssertSqlSafe(begin))).await?))
    }

    pub(crate) async fn patiently<T, E: Into<StoreError>>(work: impl Future<Output = Result<T, E>>) -> StoreResult<T> {
        let silent = |_| StoreError::Unavailable(format!("PostgreSQL did not answer within {PATIENCE:?}"));
        timeout(PATIENCE, work).await.map_err(silent)?.map_err(Into::into)
    }

    /// The SQL that brings `schema` from a version to this one, for those who migrate by hand. Run it in one
    /// transaction. The version is 0 at first, and afterwards the highest in the table `migrations`.
    pub fn migrations(schema: &str, from_version: usize) -> StoreResult<String> {
        let schema = Schema::new(schema)?;
        Ok(schema.creation() + &schema.migrations(from_version))
    }
}

impl Server {
    fn test_now(&self) -> Option<Timestamp> {
        self.test_clock.as_ref().map(|clock| clock.now().into())
    }

    fn lock_wait_ms(&self) -> u64 {
        (self.lease_ms.load(SeqCst) / 8).min(250)
    }

    /// A worker that freezes in a transaction loses it, and its locks, before it loses its lease.
    fn timeouts(&self) -> String {
        let idle_ms = self.lease_ms.load(SeqCst) / 2;
        format!("SET LOCAL idle_in_transaction_session_timeout = {idle_ms}; {DURABLE}")
    }

    async fn transact_on<T>(&self, connection: &mut PgConnection, access: Access, work: Work<T>) -> StoreResult<T> {
        if access == Access::Apply && self.is_direct {
            return work(&mut Statements { connection, server: self, is_direct: self.is_direct }).await;
        }
        // While a table is empty any index will do, so a plan that was kept from then could read all of the wrong one.
        let mode = if access == Access::Read { "REPEATABLE READ READ ONLY" } else { "READ COMMITTED" };
        let begin = format!(
            "BEGIN ISOLATION LEVEL {mode}; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
             SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
             SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL lock_timeout = {}; {}",
            self.lock_wait_ms(),
            self.timeouts()
        );
        let mut transaction = connection.begin_with(AssertSqlSafe(begin)).await?;
        let outcome =
            work(&mut Statements { connection: &mut transaction, server: self, is_direct: self.is_direct }).await;
        let ended = if outcome.is_ok() { transaction.commit().await } else { transaction.rollback().await };
        // A commit that fails may still have been applied, so it is never a refusal.
        ended.map_err(|error| StoreError::Unavailable(error.to_string())).and(outcome)
    }
}

/// A server, a role or a pool may have turned fsync on commit off.
const DURABLE: &str =
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

#[async_trait]
impl Database for Postgres {
    async fn transact<T: Send + 'static>(&self, access: Access, work: Work<T>) -> StoreResult<T> {
        let server = &*self.0;
        let transacting = async {
            if access == Access::Read {
                return server.transact_on(&mut *server.pool.acquire().await?, access, work).await;
            }
            // It is put back only if it is sound, and so not if this future is dropped.
            let mut writer = server.writer.lock().await;
            let mut connection = match writer.take() {
                Some(connection) => connection,
                None => server.pool.connect_options().connect().await?,
            };
            let outcome = server.transact_on(&mut connection, access, work).await;
            let is_broken =
                matches!(&outcome, Err(error @ StoreError::Unavailable(_)) if ![stale(), locked()].contains(error));
            *writer = (!is_broken).then_some(connection);
            outcome
        };
        Self::patiently(transacting).await
    }

    async fn clock(&self) -> StoreResult<SystemTime> {
        if let Some(now) = self.0.test_now() {
            return Ok(now.into());
        }
        let asking = sqlx::raw_sql(statements::NOW).fetch_one(&self.0.pool);
        Ok(Timestamp::from(Self::patiently(asking).await?.try_get::<i64, _>(0)?).into())
    }

    fn memory(&self) -> &Memory {
        &self.0.memory
    }

    fn registering(&self, _: WorkerId, lease: Duration) -> StoreResult<()> {
        self.0.lease_ms.store(lease.as_millis().clamp(100, i32::MAX as u128) as u64, SeqCst);
        Ok(())
    }

    fn announce(&self) {
        self.0.news.tell();
    }

    async fn announced(&self) {
        self.0.news.heard().await;
    }
}

async fn check_server(connection: &mut PgConnection) -> StoreResult<()> {
    let look = "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'), current_setting('fsync')";
    let found = sqlx::raw_sql(look).fetch_one(connection).await?;
    let (version, encoding): (i32, &str) = (found.try_get(0)?, found.try_get(1)?);
    if version < OLDEST_VERSION {
        return Err(StoreError::Refused(format!(
            "it is version {version}, and Sagaline needs {OLDEST_VERSION} or later"
        )));
    } else if encoding != "UTF8" {
        return Err(StoreError::Refused(format!("its encoding is {encoding}, and Sagaline needs UTF8")));
    } else if found.try_get::<&str, _>(2)? == "off" {
        tracing::warn!("PostgreSQL has fsync off: runs will not survive a power cut");
    }
    Ok(())
}

/// A pooler refuses or drops a setting of our own that is given at the start of a session.
async fn is_direct(pool: &PgPool) -> bool {
    let probe = async {
        let mut connection = (*pool.connect_options()).clone().options([("sagaline.direct", "on")]).connect().await?;
        let setting =
            sqlx::raw_sql("SELECT current_setting('sagaline.direct', true)").fetch_one(&mut connection).await?;
        connection.close().await?;
        setting.try_get::<Option<String>, _>(0)
    };
    matches!(timeout(PATIENCE, probe).await, Ok(Ok(Some(setting))) if setting == "on")
}

fn cannot_open(error: StoreError) -> StoreError {
    let (StoreError::Unavailable(why) | StoreError::Refused(why)) = error else { return error };
    StoreError::Refused(format!("cannot open the PostgreSQL database: {why}"))
}
