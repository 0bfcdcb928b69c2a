//! Tokens, and the tickets that stand in for them in a browser.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hmac::{Hmac, KeyInit, Mac};
use rand::distr::{Alphanumeric, SampleString};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::Grant;

const SHORTEST_BYTES: usize = 16;

/// A secret, and what its holder may do: everything, unless it is limited.
#[derive(Clone)]
pub struct Token {
    secret: String,
    pub(super) grant: Grant,
}

/// Why a secret will not do as a [`Token`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenError(String);

/// An expiry that a token has signed. Nothing is stored, so it outlasts restarts and dies with its token.
#[derive(Clone, Copy, Debug)]
pub enum Ticket {
    /// In a login link. It is good only for getting a session.
    Link,
    /// In a cookie.
    Session,
}

impl Ticket {
    pub fn lifetime(self) -> Duration {
        Duration::from_hours(match self {
            Self::Link => 24,
            Self::Session => 7 * 24,
        })
    }
}

impl Token {
    /// Takes 16 or more printable ASCII characters. White space around them, as a file leaves it, is dropped.
    /// They should be random, since wrong guesses are not rate-limited.
    pub fn new(secret: impl AsRef<str>) -> Result<Self, TokenError> {
        let secret = secret.as_ref().trim();
        if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            Err(TokenError("a token may hold only printable ASCII characters, and no spaces".into()))
        } else if secret.len() < SHORTEST_BYTES {
            Err(TokenError(format!("a token needs {SHORTEST_BYTES} characters or more, and this has {}", secret.len())))
        } else {
            Ok(Self { secret: secret.into(), grant: Grant::full() })
        }
    }

    /// A token of 32 random letters and digits.
    pub fn random() -> Self {
        Self { secret: Alphanumeric.sample_string(&mut rand::rng(), 32), grant: Grant::full() }
    }

    /// See [`Grant::read_only`].
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { grant: self.grant.read_only(), ..self }
    }

    /// See [`Grant::tenant`].
    #[must_use]
    pub fn tenant(self, name: impl Into<String>) -> Self {
        Self { grant: self.grant.tenant(name), ..self }
    }

    /// See [`Grant::actor`].
    #[must_use]
    pub fn actor(self, name: impl Into<String>) -> Self {
        Self { grant: self.grant.actor(name), ..self }
    }

    /// What a program sends as `Authorization: Bearer`.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// A link that logs a browser in, relative to where the console is mounted: `login?ticket=…`. It works for a day,
    /// and does not hold the secret.
    pub fn login_path(&self) -> String {
        format!("login?ticket={}", self.issue(Ticket::Link, SystemTime::now()))
    }

    pub(crate) fn issue(&self, kind: Ticket, now: SystemTime) -> String {
        self.sign(kind, seconds(now + kind.lifetime()))
    }

    pub(super) fn has_secret(&self, offered: &str) -> bool {
        self.secret.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    pub(super) fn has_issued(&self, kind: Ticket, ticket: &str) -> bool {
        let expiry = ticket.split_once('.').and_then(|(expiry, _)| expiry.parse().ok());
        let expiry = expiry.filter(|expiry| *expiry > seconds(SystemTime::now()));
        expiry.is_some_and(|expiry| self.sign(kind, expiry).as_bytes().ct_eq(ticket.as_bytes()).into())
    }

    fn sign(&self, kind: Ticket, expiry: u64) -> String {
        let key = Hmac::<Sha256>::new_from_slice(self.secret.as_bytes()).expect("HMAC takes a key of any length");
        let signature = key.chain_update(format!("sagaline {kind:?} {expiry}")).finalize().into_bytes();
        let hex: String = signature[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("{expiry}.{hex}")
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("grant", &self.grant).finish_non_exhaustive()
    }
}

impl fmt::Display for TokenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TokenError {}
