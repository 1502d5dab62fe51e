//! Gets binaries and images to the hosts. One host gets each from its origin or from this machine, and the others
//! from hosts that have it.

mod holders;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::sync::Notify;

use super::{Target, proxy};
use crate::artifacts::Artifact;
use crate::cluster::ARTIFACT_PORT;
use crate::digest::sha256_hex;
use crate::finding::{Finding, Id};
use crate::host::{Delivery, Fetched};
use crate::secret::nonce;
use crate::sync::lock;
use holders::{Holder, Holders, Source};

/// How many failed transfers the finding quotes.
const MOST_EVIDENCE: usize = 4;

pub struct Distribution {
    holders: Mutex<Holders>,
    names: Mutex<HashMap<Ipv4Addr, String>>,
    /// By digest. Receivers are served in order: only the first in line waits for `changed`.
    lines: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    changed: Notify,
    /// The servers from which a download has failed, which no other host then waits for.
    failed_origins: Mutex<BTreeSet<String>>,
    /// By receiver and holder.
    failures: Mutex<BTreeMap<(String, String), String>>,
    /// Makes the names under which files are served unguessable.
    salt: String,
}

/// The right to use a source.
struct Turn<'a> {
    of: &'a Distribution,
    digest: &'a str,
    receiver: Ipv4Addr,
    source: Source,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.of.holders).release(self.digest, self.receiver, &self.source);
        self.of.changed.notify_waiters();
    }
}

impl Default for Distribution {
    fn default() -> Self {
        let (holders, names, lines, changed, failed_origins, failures) = Default::default();
        Self { holders, names, lines, changed, failed_origins, failures, salt: nonce() + &nonce() }
    }
}

impl Distribution {
    /// The target's host has the file, so others can fetch it from there.
    pub(super) fn note_held(&self, target: &Target, file: Delivery<'_>) -> Result<()> {
        let (host, address) = (target.host()?, target.address()?);
        lock(&self.names).insert(address, host.name.clone());
        lock(&self.holders).add(file.sha256, address, file.path());
        self.changed.notify_waiters();
        Ok(())
    }

    /// Gives the file's path on the host.
    pub(super) async fn deliver(&self, target: &Target, artifact: &Artifact, program: Option<&str>) -> Result<String> {
        let file = artifact.delivery(program);
        let delivered = match target.ctx.cluster().shares_artifacts(target.host()?) {
            true => self.deliver_once(target, artifact, file).await,
            false => self.bring_from_outside(target, artifact, file).await,
        };
        delivered.with_context(|| format!("could not transfer {}", artifact.wanted)).map(|()| file.path())
    }

    async fn deliver_once(&self, target: &Target, artifact: &Artifact, file: Delivery<'_>) -> Result<()> {
        loop {
            let turn = self.turn(file.sha256, target.address()?).await;
            let Source::Host(holder) = &turn.source else {
                self.bring_from_outside(target, artifact, file).await?;
                return self.note_held(target, file);
            };
            let name = lock(&self.names)[&holder.address].clone();
            let Err(why) = self.fetch_from(&name, holder, target, file).await? else {
                lock(&self.holders).served(file.sha256, holder.address);
                return self.note_held(target, file);
            };
            lock(&self.holders).failed(holder.address, turn.receiver);
            lock(&self.failures).insert((target.host()?.name.clone(), name), why);
        }
    }

    async fn turn<'a>(&'a self, digest: &'a str, receiver: Ipv4Addr) -> Turn<'a> {
        let line = lock(&self.lines).entry(digest.to_owned()).or_default().clone();
        let _first_in_line = line.lock().await;
        loop {
            let changed = self.changed.notified();
            if let Some(source) = lock(&self.holders).choose(digest, receiver) {
                return Turn { of: self, digest, receiver, source };
            }
            changed.await;
        }
    }

    /// A fault of the holder's is no error of this step.
    async fn fetch_from(&self, name: &str, holder: &Holder, target: &Target, file: Delivery<'_>) -> Result<Fetched> {
        let at = SocketAddrV4::new(holder.address, ARTIFACT_PORT);
        let request = sha256_hex(format!("{} {}", self.salt, file.sha256));
        if !holder.is_shared
            && let Err(error) = target.on(name).client()?.share(&holder.path, at, &request).await
        {
            return Ok(Err(format!("{error:#}")));
        }
        target.client()?.fetch_from_host(file, at, &request).await
    }

    async fn bring_from_outside(&self, target: &Target, artifact: &Artifact, file: Delivery<'_>) -> Result<()> {
        let (ctx, client) = (&target.ctx, target.client()?);
        if let Some(origin) = &artifact.origin {
            let server = origin.url.split('/').nth(2).unwrap_or_default();
            if !lock(&self.failed_origins).contains(server) {
                let proxy = proxy::assignments(ctx.cluster(), &ctx.layout);
                let Err(why) = client.fetch_from_origin(file, origin, &proxy).await? else { return Ok(()) };
                tracing::info!(host = client.name(), why, "sending from this machine what is on {server}");
                lock(&self.failed_origins).insert(server.to_owned());
            }
        }
        client.upload(file, &ctx.artifacts.compressed(artifact).await?.path).await
    }

    /// What the operator can do to make the next run faster.
    pub(super) fn remark(&self) -> Option<Finding> {
        let failures = lock(&self.failures);
        let evidence = failures.iter().map(|((receiver, holder), why)| format!("{receiver} from {holder}: {why}"));
        let message = "Some hosts could not fetch binaries and images from others, and got them another way";
        let finding = Finding::info(Id::ArtifactHostToHost, message).evidence(evidence.take(MOST_EVIDENCE));
        (!failures.is_empty()).then(|| finding.on(failures.keys().map(|(receiver, _)| receiver)))
    }
}
