//! The console's port and tokens, for `serve` and `demo`.

use std::env::VarError;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use sagaline::{Client, Plain};
use sagaline_console::{Auth, Console, Token};
use tokio::net::TcpListener;

use crate::input;
use crate::output::line;

/// How long calls that are under way get when the server is told to stop.
const LAST_CALLS: Duration = Duration::from_secs(5);

/// Where the console listens, and whom it lets in.
#[derive(clap::Args)]
pub struct Door {
    #[arg(long, default_value = "127.0.0.1:7480", value_name = "ADDRESS:PORT")]
    listen: String,
    /// A name by which others reach it. Loopback and the address of --listen need none
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Let in one tenant, by the token in an environment variable
    #[arg(long, value_name = "TENANT=VARIABLE", value_parser = input::pair)]
    tenant_token: Vec<(String, String)>,
}

/// A port that is bound, with its tokens. Nothing has been written yet if getting this fails.
pub struct Entrance {
    listener: TcpListener,
    hosts: Vec<String>,
    tokens: Vec<Token>,
    /// It is made up, so nobody has it yet.
    new_token: Option<Token>,
}

impl Door {
    pub async fn open(self) -> Result<Entrance> {
        let given = token("SAGALINE_TOKEN")?;
        let new_token = given.is_none().then(Token::random);
        let mut tokens: Vec<_> = [given, new_token.clone(), token("SAGALINE_READ_TOKEN")?.map(Token::read_only)]
            .into_iter()
            .flatten()
            .collect();
        for (tenant, variable) in &self.tenant_token {
            let missing = || format!("the variable that --tenant-token names for `{}` is not set", Plain(tenant));
            tokens.push(token(variable)?.with_context(missing)?.tenant(tenant));
        }
        // The first that matches wins, and must not give its holder more than was meant.
        let is_shared =
            |(place, one): (usize, &Token)| tokens[..place].iter().any(|other| other.secret() == one.secret());
        anyhow::ensure!(!tokens.iter().enumerate().any(is_shared), "two tokens are the same; give each its own");
        let listener = TcpListener::bind(&self.listen).await;
        let listener = listener
            .with_context(|| format!("cannot listen on `{}`; choose another with --listen", Plain(&self.listen)))?;
        Ok(Entrance { listener, hosts: self.allow_host, tokens, new_token })
    }
}

fn token(variable: &str) -> Result<Option<Token>> {
    match std::env::var(variable) {
        Err(VarError::NotPresent) => Ok(None),
        secret => Ok(Some(
            Token::new(secret.unwrap_or_default()).with_context(|| format!("{} will not do", Plain(variable)))?,
        )),
    }
}

impl Entrance {
    /// Until the process is told to stop.
    pub async fn serve(self, client: Client, environment: Option<String>) -> Result<()> {
        let bound = self.listener.local_addr()?;
        let address = if bound.ip().is_unspecified() {
            SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), bound.port())
        } else {
            bound
        };
        let mut console = Console::new(client, Auth::tokens(self.tokens)).allow_host(address.ip().to_string());
        console = self.hosts.iter().fold(console, Console::allow_host);
        console = environment.into_iter().fold(console, Console::environment);
        if !bound.ip().is_loopback() {
            eprintln!("warning: other machines can reach this, and it speaks plain HTTP; put TLS in front of it");
        }
        let stop = stop_signal()?;
        match self.new_token {
            Some(token) => {
                line(format_args!("Console:   http://{address}/{}\nAPI token: {}", token.login_path(), token.secret()))?
            }
            None => line(format_args!("Console: http://{address}/"))?,
        }
        let (tell, told) = tokio::sync::oneshot::channel::<()>();
        let server = axum::serve(self.listener, console.router()).with_graceful_shutdown(async { drop(told.await) });
        let server = tokio::spawn(server.into_future());
        stop.await;
        drop(tell);
        // A caller may be waiting for a run that takes days.
        let _ = tokio::time::timeout(LAST_CALLS, server).await;
        Ok(())
    }
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
