//! Stands between an engine and the test's server, and can stop passing on what some connections say.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::SetOnce;

pub struct Proxy {
    pub url: String,
    /// One for each connection that has said `LISTEN`.
    listeners: Arc<Mutex<Vec<Arc<SetOnce<()>>>>>,
}

impl Proxy {
    pub async fn to(url: &str) -> Self {
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let (socket, listeners) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let proxy =
            Self { url: url.replace(&server, &socket.local_addr().unwrap().to_string()), listeners: listeners.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = socket.accept().await {
                let (client, server) = (client.into_split(), TcpStream::connect(&server).await.unwrap().into_split());
                let silenced = Arc::new(SetOnce::new());
                tokio::spawn(pass(client.0, server.1, silenced.clone(), listeners.clone()));
                tokio::spawn(pass(server.0, client.1, silenced, Arc::default()));
            }
        });
        proxy
    }

    pub fn listeners(&self) -> usize {
        self.listeners.lock().unwrap().len()
    }

    pub fn silence_listeners(&self) {
        self.listeners.lock().unwrap().iter().for_each(|silenced| drop(silenced.set(())));
    }
}

async fn pass(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    silenced: Arc<SetOnce<()>>,
    listeners: Arc<Mutex<Vec<Arc<SetOnce<()>>>>>,
) {
    let mut bytes = vec![0; 1 << 16];
    to.as_ref().set_nodelay(true).unwrap();
    while let Ok(count @ 1..) = from.read(&mut bytes).await {
        if bytes[..count].windows(8).any(|word| word == b"LISTEN \"") {
            listeners.lock().unwrap().push(silenced.clone());
        }
        if !silenced.initialized() && to.write_all(&bytes[..count]).await.is_err() {
            return;
        }
    }
}
