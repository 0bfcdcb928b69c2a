use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::fork::saturated;
use super::{Channel, Cx, Error, Result, Value};
use crate::journal::{Address, Invalid, Json, Timestamp, Want};
use crate::run::Scope;

type Decode<'c, T> = Box<dyn FnOnce(Vec<Json>) -> Result<T, Invalid> + Send + 'c>;

/// A wait for messages. Awaiting it waits for as long as it takes; a long wait parks the run.
#[must_use = "nothing is received until this is awaited"]
pub struct Recv<'c, T> {
    scope: &'c mut Scope,
    want: Want,
    /// The error is a name that will not do.
    channels: Vec<(Result<Address, String>, Decode<'c, T>)>,
}

/// A wait for one message from whichever of several channels has one first. The others keep theirs.
///
/// ```
/// # use sagaline::{Channel, Cx, Result};
/// # use std::time::Duration;
/// const PAID: Channel<u32> = Channel::new("paid");
/// const WITHDRAWN: Channel<String> = Channel::new("withdrawn");
///
/// async fn wait(mut cx: Cx<()>, (): ()) -> Result<String> {
///     let first = cx.select(PAID, Ok).or(WITHDRAWN, Err).timeout(Duration::from_secs(60));
///     Ok(match first.await? {
///         Some(Ok(cents)) => format!("paid {cents}"),
///         Some(Err(reason)) => format!("withdrawn: {reason}"),
///         None => "expired".into(),
///     })
/// }
/// ```
#[must_use = "nothing is received until this is awaited"]
pub struct Select<'c, T>(Recv<'c, T>);

impl<A: Send + Sync + 'static> Cx<A> {
    /// Receives the channel's oldest message. Of several branches that wait on one channel, the first is served first.
    pub fn recv<T: Value>(&mut self, channel: Channel<T>) -> Recv<'_, T> {
        self.select(channel, |message| message).0
    }

    /// Receives the channel's oldest `count` messages, once there are that many. Until then it takes none.
    pub fn recv_many<T: Value>(&mut self, channel: Channel<T>, count: usize) -> Recv<'_, Vec<T>> {
        Recv::list(&mut self.scope, &channel, Want::Exactly(saturated(count)))
    }

    /// Receives whatever is in the channel now, which may be nothing.
    pub fn recv_pending<T: Value>(&mut self, channel: Channel<T>) -> BoxFuture<'_, Result<Vec<T>>> {
        Recv::list(&mut self.scope, &channel, Want::Pending).into_future()
    }

    /// Begins a wait on several channels. `wrap` gives their messages one type, and is often an enum's variant.
    pub fn select<'c, M: Value, T: Send + 'c>(
        &'c mut self,
        channel: Channel<M>,
        wrap: impl FnOnce(M) -> T + Send + 'c,
    ) -> Select<'c, T> {
        Select(Recv { scope: &mut self.scope, want: Want::Exactly(1), channels: Vec::new() }).or(channel, wrap)
    }
}

impl<'c, T: Value> Recv<'c, Vec<T>> {
    fn list(scope: &'c mut Scope, channel: &Channel<T>, want: Want) -> Self {
        let decode: Decode<'c, _> = Box::new(|messages| messages.iter().map(Json::decode).collect());
        Self { channels: vec![(channel.address(&scope.run.env.limits), decode)], scope, want }
    }
}

impl<'c, T: Send + 'c> Recv<'c, T> {
    /// Gives `None`, and takes nothing, unless the messages were sent within this time.
    pub fn timeout(self, timeout: Duration) -> BoxFuture<'c, Result<Option<T>>> {
        self.within(Some(timeout))
    }

    fn within(self, timeout: Option<Duration>) -> BoxFuture<'c, Result<Option<T>>> {
        Box::pin(async move {
            let until = timeout.map(|timeout| Timestamp::deadline(self.scope.run.env.host.now(), timeout));
            let (from, mut decoders): (Vec<_>, Vec<_>) = self.channels.into_iter().unzip();
            let from = from.into_iter().collect::<Result<_, _>>().map_err(Error::permanent)?;
            let decode = |channel, messages| decoders.swap_remove(channel)(messages);
            self.scope.receive(from, self.want, until, decode).await.map_err(Error::of)
        })
    }
}

impl<'c, T: Send + 'c> IntoFuture for Recv<'c, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'c, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.within(None).map(|received| received?.ok_or_else(|| Error::permanent("the wait timed out"))))
    }
}

impl<'c, T: Send + 'c> Select<'c, T> {
    /// Waits on this channel too.
    pub fn or<M: Value>(mut self, channel: Channel<M>, wrap: impl FnOnce(M) -> T + Send + 'c) -> Self {
        let address = channel.address(&self.0.scope.run.env.limits);
        self.0.channels.push((address, Box::new(|messages| messages[0].decode().map(wrap))));
        self
    }

    /// Gives `None`, and takes nothing, unless a message was sent within this time.
    pub fn timeout(self, timeout: Duration) -> BoxFuture<'c, Result<Option<T>>> {
        self.0.timeout(timeout)
    }
}

impl<'c, T: Send + 'c> IntoFuture for Select<'c, T> {
    type Output = Result<T>;
    type IntoFuture = BoxFuture<'c, Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        self.0.into_future()
    }
}
