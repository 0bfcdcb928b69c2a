//! Tells other workers that something has changed, and hears when they do. It only makes polling quicker.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, PgPool};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::host::{Host, Tokio};

/// How often to poll with nothing to listen to, as behind a pooler.
const DEAF_PAUSE: Duration = Duration::from_millis(20);
/// A notification takes a lock on the whole server, so it is sent apart from commits, and no more often than this.
const BETWEEN_NOTICES: Duration = Duration::from_millis(5);
/// After this long with no news, we send some. A connection that does not bring it within as long again is dead.
const SILENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct News {
    to_tell: Notify,
    heard: Notify,
    is_listening: AtomicBool,
}

impl News {
    /// The tasks end when the set is dropped.
    pub fn start(self: &Arc<Self>, pool: &PgPool, channel: &str) -> JoinSet<()> {
        let (mut tasks, us) = (JoinSet::new(), format!("{:x}", Tokio.random()));
        tasks.spawn(self.clone().tell_regularly(pool.clone(), format!("NOTIFY \"{channel}\", '{us}'")));
        tasks.spawn(self.clone().listen_always(pool.clone(), channel.to_owned(), us));
        tasks
    }

    pub fn tell(&self) {
        self.to_tell.notify_one();
    }

    pub async fn heard(&self) {
        if self.is_listening.load(SeqCst) { self.heard.notified().await } else { sleep(DEAF_PAUSE).await }
    }

    async fn tell_regularly(self: Arc<Self>, pool: PgPool, notify: String) {
        loop {
            self.to_tell.notified().await;
            // Those who miss it find out by polling.
            let _ = timeout(SILENCE, sqlx::raw_sql(AssertSqlSafe(notify.as_str())).execute(&pool)).await;
            sleep(BETWEEN_NOTICES).await;
        }
    }

    async fn listen_always(self: Arc<Self>, pool: PgPool, channel: String, us: String) {
        loop {
            if let Err(error) = self.listen(&pool, &channel, &us).await {
                tracing::debug!(%error, "not listening for other workers; polling instead");
            }
            self.is_listening.store(false, SeqCst);
            self.heard.notify_one();
            sleep(SILENCE / 2).await;
        }
    }

    async fn listen(
        &self,
        pool: &PgPool,
        channel: &str,
        us: &str,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        // A pool of its own, so that it takes no place in the application's and a dead connection is never reused.
        let own = PgPoolOptions::new().max_connections(1).connect_lazy_with((*pool.connect_options()).clone());
        let mut listener = timeout(SILENCE, PgListener::connect_with(&own)).await??;
        listener.eager_reconnect(false);
        timeout(SILENCE, listener.listen(channel)).await??;
        self.is_listening.store(true, SeqCst);
        loop {
            let notice = match timeout(SILENCE, listener.try_recv()).await {
                Ok(notice) => notice,
                Err(_) => {
                    self.tell();
                    timeout(SILENCE, listener.try_recv()).await?
                }
            };
            if notice?.ok_or("the connection was lost")?.payload() != us {
                self.heard.notify_one();
            }
        }
    }
}
