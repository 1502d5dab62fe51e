//! Serves the TLS connections that arrive at a master's listener, over one stream from the installer.
//!
//! The listener sends `visit KIND` for each connection and `ID BASE64` for its bytes, where no bytes mean
//! the end. The answers go back as `ID BASE64`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::tls::StandIn;
use crate::host::HostClient;
use crate::probe::listener::Listener;
use crate::sync::lock;

const BUFFER: usize = 64 << 10;

/// How many connections of each kind have arrived.
pub(super) type Visits = Mutex<BTreeMap<String, u32>>;

/// Runs until it is dropped, or fails. It holds the master's only session.
pub(super) async fn serve(master: &HostClient, listener: &Listener, stand_in: &StandIn, visits: &Visits) -> Result<()> {
    let (port, unit) = (*listener.tcp.first().context("the temporary listener has no port")?, &listener.unit);
    let stream = master.connect("127.0.0.1", port, Duration::from_secs(5)).await?;
    let (reader, mut writer) = tokio::io::split(stream);
    writer.write_all(format!("CTL{unit}\n").as_bytes()).await?;
    writer.flush().await?;
    let (answers, mut to_send) = mpsc::unbounded_channel::<String>();
    let (mut lines, mut clients, mut tasks) = (BufReader::new(reader).lines(), HashMap::new(), JoinSet::new());
    loop {
        let line = tokio::select! {
            line = lines.next_line() => line?,
            Some(answer) = to_send.recv() => {
                writer.write_all(answer.as_bytes()).await?;
                writer.flush().await?;
                continue;
            }
        };
        match line.as_deref().and_then(|line| line.split_once(' ')) {
            None => bail!("the temporary listener ended early"),
            Some(("visit", kind)) => *lock(visits).entry(kind.into()).or_default() += 1,
            Some((id, "")) => {
                if let Some(mut client) = clients.remove(id) {
                    let _ = AsyncWriteExt::shutdown(&mut client).await;
                }
            }
            Some((id, data)) => {
                let client = clients.entry(id.to_owned()).or_insert_with(|| {
                    let (near, far) = tokio::io::duplex(BUFFER);
                    let (mut from_server, to_server) = tokio::io::split(near);
                    let (id, answers, mut bytes) = (id.to_owned(), answers.clone(), vec![0; BUFFER]);
                    tasks.spawn(stand_in.clone().serve(far));
                    tasks.spawn(async move {
                        while let length @ 1.. = from_server.read(&mut bytes).await? {
                            let _ = answers.send(format!("{id} {}\n", BASE64_STANDARD.encode(&bytes[..length])));
                        }
                        Ok(())
                    });
                    to_server
                });
                // The stand-in may have finished with this client already.
                let _ = client.write_all(&BASE64_STANDARD.decode(data)?).await;
            }
        }
    }
}
