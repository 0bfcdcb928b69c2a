//! Group reads. What is asked for during one read goes out as the next, so each answer is newer than its question.

use std::iter::zip;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::backlog::{Backlog, Server};
use crate::host::Host;
use crate::store::{StoreError, StoreResult};

const KEYS_PER_READ: usize = 512;

/// Gives one value for each key, in order.
type ReadAll<K, V> = dyn Fn(Vec<K>) -> BoxFuture<'static, StoreResult<Vec<V>>> + Send + Sync;
type Question<K, V> = (K, oneshot::Sender<StoreResult<V>>);

pub(crate) struct GroupRead<K, V> {
    read_all: Arc<ReadAll<K, V>>,
    waiting: Backlog<Question<K, V>>,
}

impl<K: Copy + Send + 'static, V: Send + 'static> GroupRead<K, V> {
    pub fn new(read_all: impl Fn(Vec<K>) -> BoxFuture<'static, StoreResult<Vec<V>>> + Send + Sync + 'static) -> Self {
        Self { read_all: Arc::new(read_all), waiting: Backlog::default() }
    }

    pub async fn read(&self, host: &dyn Host, key: K) -> StoreResult<V> {
        let (tell, told) = oneshot::channel();
        if let Some(questions) = self.waiting.push((key, tell)) {
            // A task of its own, since any caller may give up or stall.
            host.spawn(Box::pin(answer_all(questions, self.read_all.clone())));
        }
        told.await.unwrap_or_else(|_| Err(StoreError::Unavailable("the engine's tasks have stopped".into())))
    }
}

async fn answer_all<K: Copy, V>(mut questions: Server<Question<K, V>>, read_all: Arc<ReadAll<K, V>>) {
    while !questions.retire() {
        let (keys, tells): (Vec<_>, Vec<_>) = questions.by_ref().take(KEYS_PER_READ).unzip();
        match read_all(keys.clone()).await {
            Ok(values) => zip(tells, values).for_each(|(tell, value)| drop(tell.send(Ok(value)))),
            // One of them is damaged, and only whoever asked for that one is to hear of it.
            Err(StoreError::Refused(_)) if keys.len() > 1 => {
                for (key, tell) in zip(keys, tells) {
                    let _ = tell.send(read_all(vec![key]).await.map(|mut values| values.remove(0)));
                }
            }
            Err(error) => tells.into_iter().for_each(|tell| drop(tell.send(Err(error.clone())))),
        }
    }
}
