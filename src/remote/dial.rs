//! Why a TCP connection failed, and the stream of one that is relayed by a shell.

use std::fmt;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::channel::Channel;
use super::pool::{Lease, Seat};
use super::shell::last_words;
use super::{ErrorKind, RemoteError};

#[derive(Debug, PartialEq, Eq)]
pub enum Cause {
    Refused,
    TimedOut,
    Unresolved,
    NoRoute,
    Other(String),
}

impl Cause {
    /// From the C library's words, which is all that sshd and bash pass on.
    pub fn of(words: &str) -> Self {
        let lower = words.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if has(&["connection refused"]) {
            Self::Refused
        } else if has(&["timed out"]) {
            Self::TimedOut
        } else if has(&["not known", "name resolution", "no address associated", "does not resolve"]) {
            Self::Unresolved
        } else if has(&["no route", "is unreachable"]) {
            Self::NoRoute
        } else {
            Self::Other(last_words(words))
        }
    }

    pub fn dialling(&self, target: &str, port: u16) -> RemoteError {
        RemoteError::new(ErrorKind::Dial, format!("cannot connect to {target}:{port}: {self}"))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused => "connection refused",
            Self::TimedOut => "timed out",
            Self::Unresolved => "unresolved name",
            Self::NoRoute => "no route to host",
            Self::Other(words) => words,
        })
    }
}

/// Counts as one of the host's sessions until it is dropped.
pub struct Relayed {
    channel: Channel,
    _seat: Seat,
}

impl From<Lease> for Relayed {
    fn from(lease: Lease) -> Self {
        Self { channel: lease.shell.into_channel(), _seat: lease.seat }
    }
}

impl AsyncRead for Relayed {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_read(cx, buf)
    }
}

impl AsyncWrite for Relayed {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.channel).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.channel).poll_flush(cx)
    }

    /// bash cannot half-close a socket, and a full close would lose the reply.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
