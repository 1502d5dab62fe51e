//! A persistent root shell on a host. `serve.sh` is its other half, and describes the framing.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;

use super::channel::Channel;
use super::error::{ErrorKind, RemoteError, Result};
use super::{Input, Output, Script};
use crate::secret::random;
use crate::text::quote;

const MOST_OUTPUT: usize = 128 << 20;
/// No mark or greeting is longer.
const LONGEST_MARK: usize = 256;
const CHUNK: usize = 1 << 20;

/// Random, so that no output can be taken for the framing.
static MARK: LazyLock<String> = LazyLock::new(|| hex::encode(random::<16>()));
static MARK_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?-u){}:([a-z0-9 ]+)\n", *MARK)).expect("the pattern is valid"));

pub struct Shell {
    /// After a `relay`, the connection that it made.
    pub channel: Channel,
    /// The process group of the shell and its scripts.
    pub group: u32,
}

/// What came of asking a shell to connect onwards.
pub enum Relay {
    Connected,
    Failed(Output),
}

impl Shell {
    /// Starts the loop in a root bash that is waiting for a line.
    pub async fn start(mut channel: Channel, ssh_connection: &str) -> Result<Self> {
        let code = format!("set -- {} {}\n{}", *MARK, quote(ssh_connection), include_str!("serve.sh"));
        let line = code.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n");
        channel.write_all(format!("eval $'{line}'\n").as_bytes()).await.map_err(dropped)?;
        let mut reader = Reader::new(&mut channel);
        let (_, ready) = reader.until(&MARK_LINE).await.unwrap_or_default();
        let group = ready.strip_prefix("ready ").and_then(|group| group.parse().ok()).ok_or_else(|| {
            let message = format!("bash did not start: {}", last_words(&reader.leftover()));
            RemoteError::new(ErrorKind::Connect, message).with_fix("The host needs bash 4.4 or later, and /proc.")
        })?;
        Ok(Self { channel, group })
    }

    pub fn is_ready(&self) -> bool {
        self.channel.is_quiet()
    }

    /// After an error, or if the future is dropped, the shell must not be used again.
    /// `patience` starts once the input is sent, and times the script out when it ends.
    pub async fn run(&mut self, script: &Script, patience: impl Future<Output = ()>) -> Result<Output> {
        let (reader, writer) = tokio::io::split(&mut self.channel);
        let mut reader = Reader::new(reader);
        // Both at once: a script may write before it has read all its input.
        let reply = async {
            let (stdout, mark) = reader.until(&MARK_LINE).await?;
            finish(&mut reader, stdout, &mark).await
        };
        let all_sent = Notify::new();
        let sent = async { send(writer, script).await.map(|()| all_sent.notify_one()) };
        let late = async {
            all_sent.notified().await;
            patience.await;
        };
        tokio::select! {
            done = async { tokio::try_join!(reply, sent) } => Ok(done?.0),
            () = late => Err(timed_out(script)),
        }
    }

    pub async fn relay(&mut self, host: &str, port: u16, timeout: Duration) -> Result<Relay> {
        let place = format!("{host} {port} {:.3}", timeout.as_secs_f64().max(0.01));
        self.channel.write_all(format!("dial {} 0\n{place}", place.len()).as_bytes()).await.map_err(dropped)?;
        let mut reader = Reader::new(&mut self.channel);
        let (stdout, mark) = reader.until(&MARK_LINE).await?;
        if mark != "connected" {
            return finish(&mut reader, stdout, &mark).await.map(Relay::Failed);
        }
        let early = reader.pending;
        self.channel.unread(&early);
        Ok(Relay::Connected)
    }
}

fn timed_out(script: &Script) -> RemoteError {
    RemoteError::new(ErrorKind::Timeout, format!("a script did not finish in {:?}", script.timeout))
}

async fn send(mut writer: impl AsyncWrite + Unpin, script: &Script) -> Result<()> {
    let text = format!("{}\n", script.text.replace('\0', ""));
    let head = |input: u64| format!("run {} {input}\n{text}", text.len()).into_bytes();
    match &script.input {
        Input::Bytes(bytes) if !bytes.is_empty() => {
            write(&mut writer, &[&head(bytes.len() as u64), bytes.as_slice(), b"\n"].concat(), script).await
        }
        Input::None | Input::Bytes(_) => write(&mut writer, &head(0), script).await,
        Input::File { path, from } => {
            let unreadable = |error: io::Error| {
                RemoteError::new(ErrorKind::Transfer, format!("cannot read {}: {error}", path.display()))
            };
            let mut file = tokio::fs::File::open(path).await.map_err(unreadable)?;
            let size = file.metadata().await.map_err(unreadable)?.len().saturating_sub(*from);
            file.seek(io::SeekFrom::Start(*from)).await.map_err(unreadable)?;
            write(&mut writer, &head(size), script).await?;
            let mut buffer = vec![0; CHUNK.min(size as usize)];
            let mut left = size;
            while left > 0 {
                let chunk = &mut buffer[..left.min(CHUNK as u64) as usize];
                file.read_exact(chunk).await.map_err(unreadable)?;
                write(&mut writer, chunk, script).await?;
                left -= chunk.len() as u64;
            }
            write(&mut writer, if size > 0 { b"\n" } else { b"" }, script).await
        }
    }
}

async fn write(writer: &mut (impl AsyncWrite + Unpin), bytes: &[u8], script: &Script) -> Result<()> {
    tokio::time::timeout(script.timeout, writer.write_all(bytes)).await.map_err(|_| timed_out(script))?.map_err(dropped)
}

/// Reads the rest of a reply whose stdout ended with `mark`.
async fn finish(reader: &mut Reader<impl AsyncRead + Unpin>, stdout: Vec<u8>, mark: &str) -> Result<Output> {
    let status = mark.strip_prefix("status ").and_then(|status| status.parse().ok());
    let status = status.ok_or_else(|| dropped(()))?;
    let (stderr, _) = reader.until(&MARK_LINE).await?;
    Ok(Output { status, stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() })
}

/// Cuts a stream at the matches of a pattern.
pub struct Reader<R> {
    stream: R,
    /// Read, but not yet returned.
    pending: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, pending: Vec::new() }
    }

    /// What comes before the next match, and the match's first group.
    pub async fn until(&mut self, pattern: &Regex) -> Result<(Vec<u8>, String)> {
        let mut from = 0;
        loop {
            if let Some(found) = pattern.captures_at(&self.pending, from) {
                let (range, group) = (found.get_match().range(), String::from_utf8_lossy(&found[1]).into_owned());
                let rest = self.pending.split_off(range.end);
                self.pending.truncate(range.start);
                return Ok((std::mem::replace(&mut self.pending, rest), group));
            }
            if self.pending.len() > MOST_OUTPUT {
                let message = format!("a script printed more than {} MiB", MOST_OUTPUT >> 20);
                return Err(RemoteError::new(ErrorKind::Transfer, message));
            }
            from = self.pending.len().saturating_sub(LONGEST_MARK);
            self.pending.reserve(1 << 15);
            if self.stream.read_buf(&mut self.pending).await.map_err(dropped)? == 0 {
                return Err(RemoteError::new(ErrorKind::Dropped, "the session ended while a script ran"));
            }
        }
    }

    /// The text that no match has claimed.
    pub fn leftover(&self) -> String {
        String::from_utf8_lossy(&self.pending).into_owned()
    }
}

pub fn dropped<Cause>(_: Cause) -> RemoteError {
    RemoteError::new(ErrorKind::Dropped, "the SSH connection was lost")
        .with_fix("Check that the host is up and reachable, then run the command again.")
}

/// The last few lines of a program's output, as one.
pub fn last_words(text: &str) -> String {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    match lines[lines.len().saturating_sub(3)..].join(" ") {
        words if words.is_empty() => "it said nothing".to_owned(),
        words => words.chars().take(600).collect(),
    }
}
