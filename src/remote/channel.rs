//! A two-way byte stream to a program: an SSH channel, or a process on this machine.

use std::io;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use russh::ChannelMsg;
use russh::client::Msg;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::io::ReaderStream;

use crate::sync::lock;

/// Packets that may wait for the reader.
const BACKLOG: usize = 1024;
/// One unread channel stalls its whole connection, so a reader that stays this far behind is cut off.
const READER_PATIENCE: Duration = Duration::from_secs(2);
const REMARKS_KEPT: usize = 4096;

/// Dropping it closes the channel. A lost connection reads as an error, never as the end of the data.
pub struct Channel {
    /// An empty piece marks the proper end.
    incoming: mpsc::Receiver<Bytes>,
    unread: Bytes,
    ended: bool,
    writer: Pin<Box<dyn AsyncWrite + Send>>,
    pub remarks: Remarks,
    /// Set where a shell relays a connection, which counts as one of the host's sessions until it is dropped.
    relay_seat: Option<Box<dyn Send>>,
}

/// The end of what was said on the side, such as a program's stderr.
#[derive(Clone, Default)]
pub struct Remarks(Arc<Mutex<Vec<u8>>>);

impl Remarks {
    pub fn add(&self, text: &[u8]) {
        let mut kept = lock(&self.0);
        kept.extend_from_slice(text);
        let excess = kept.len().saturating_sub(REMARKS_KEPT);
        kept.drain(..excess);
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.0)).into_owned()
    }
}

impl Channel {
    pub fn of_ssh(channel: russh::Channel<Msg>) -> Self {
        let (mut reader, writer) = channel.split();
        let (channel, sender) = Self::new(writer.make_writer());
        let remarks = channel.remarks.clone();
        tokio::spawn(async move {
            loop {
                let piece = tokio::select! {
                    () = sender.closed() => break,
                    message = reader.wait() => match message {
                        Some(ChannelMsg::Data { data }) if !data.is_empty() => data,
                        Some(ChannelMsg::Eof | ChannelMsg::Close) => Bytes::new(),
                        Some(ChannelMsg::ExtendedData { data, .. }) => {
                            remarks.add(&data);
                            continue;
                        }
                        Some(ChannelMsg::Failure) | None => break,
                        Some(_) => continue,
                    },
                };
                if sender.send_timeout(piece, READER_PATIENCE).await.is_err() {
                    break;
                }
            }
            drop((reader, sender));
            let _ = writer.close().await;
        });
        channel
    }

    pub fn of_process(command: &mut Command) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let (channel, sender) = Self::new(stdin);
        let remarks = channel.remarks.clone();
        let noting = tokio::spawn(ReaderStream::new(stderr).for_each(move |text| {
            remarks.add(&text.unwrap_or_default());
            async {}
        }));
        tokio::spawn(async move {
            let _child = child;
            let mut output = ReaderStream::with_capacity(stdout, 1 << 16);
            let forward = async {
                while let Some(Ok(piece)) = output.next().await {
                    let _ = sender.send(piece).await;
                }
                // Its last words explain the end, so they must be in before the end is seen.
                let _ = tokio::time::timeout(Duration::from_millis(200), noting).await;
                let _ = sender.send(Bytes::new()).await;
            };
            tokio::select! {
                () = sender.closed() => {}
                () = forward => {}
            }
        });
        Ok(channel)
    }

    fn new(writer: impl AsyncWrite + Send + 'static) -> (Self, mpsc::Sender<Bytes>) {
        let (sender, incoming) = mpsc::channel(BACKLOG);
        let (writer, remarks) = (Box::pin(writer), Remarks::default());
        (Self { incoming, unread: Bytes::new(), ended: false, writer, remarks, relay_seat: None }, sender)
    }

    pub fn into_relay(self, seat: impl Send + 'static) -> Self {
        Self { relay_seat: Some(Box::new(seat)), ..self }
    }

    /// Whether it is open, with nothing waiting to be read.
    pub fn is_quiet(&self) -> bool {
        !self.ended && self.unread.is_empty() && self.incoming.is_empty() && !self.incoming.is_closed()
    }

    /// Whether the far end finished properly, as opposed to being lost.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Puts back bytes that were read too early.
    pub fn unread(&mut self, bytes: &[u8]) {
        self.unread = [bytes, &self.unread].concat().into();
    }
}

impl AsyncRead for Channel {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && !self.ended {
            let lost = || io::Error::new(io::ErrorKind::ConnectionAborted, "the SSH connection was lost");
            self.unread = ready!(self.incoming.poll_recv(cx)).ok_or_else(lost)?;
            self.ended = self.unread.is_empty();
        }
        let length = self.unread.len().min(buf.remaining());
        buf.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Channel {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        if buf.is_empty() { Poll::Ready(Ok(0)) } else { self.writer.as_mut().poll_write(cx, buf) }
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // bash cannot half-close a socket, and a full close would lose the reply.
        if self.relay_seat.is_some() { self.poll_flush(cx) } else { self.writer.as_mut().poll_shutdown(cx) }
    }
}
