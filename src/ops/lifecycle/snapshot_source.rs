//! Where a restore's data comes from: a backup, a bare etcd snapshot here or on a host, or a surviving member.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::cluster::paths::SNAPSHOT_DIR;
use crate::event::{Operation, StepId};
use crate::finding::{Finding, Id};
use crate::host::Edit;
use crate::ops::{RunContext, Target};
use crate::pki::certificates;
use crate::store::verify_snapshot;

/// The member whose own data is restored. Its database has no checksum.
pub(super) fn surviving_member(ctx: &RunContext) -> Option<&str> {
    match &ctx.inputs.operation {
        Operation::Restore { file, host, .. } if file.as_os_str().is_empty() => host.as_deref(),
        _ => None,
    }
}

/// A file on this machine. A member's data is asked for only once etcd has stopped.
pub(super) async fn file(target: &Target) -> Result<PathBuf> {
    let ctx = &target.ctx;
    let Operation::Restore { file, host, began, .. } = &ctx.inputs.operation else { bail!("this is no restore") };
    let Some(host) = host else {
        return Ok(ctx.inputs.backup.as_ref().map_or(file.clone(), |backup| backup.snapshot.path().to_owned()));
    };
    let fetch = async {
        let (source, mut path) = (target.on(host).client()?, file.display().to_string());
        if surviving_member(ctx).is_some() {
            // A copy, so that a resumed restore finds it after the member's own data has been replaced.
            path = format!("{SNAPSHOT_DIR}/recovered-{began}.db");
            let database = format!("{}/member/snap/db", ctx.cluster().etcd_data_dir());
            source.apply(Edit::new("copy etcd's database").copy_once(&database, &path)).await?;
        }
        source.download(&path).await.context("cannot read the snapshot")
    };
    Ok(ctx.progress.fetched_snapshot.get_or_try_init(|| fetch).await?.path().to_owned())
}

/// A backup brings the keys that its data needs. Any other data must be that of the keys on the masters.
pub(super) async fn check(ctx: &Arc<RunContext>) -> Result<(), Finding> {
    let refusal =
        |why: String, fix: &str| Finding::error(Id::BackupUnusable, format!("It cannot be restored: {why}.")).fix(fix);
    if ctx.inputs.backup.is_some() {
        return Ok(());
    }
    if ctx.installed.id != Some(ctx.pki.cluster_id()) {
        return Err(refusal(
            "the masters have no keys, and an etcd snapshot contains none".into(),
            "Give a file from `installer backup`.",
        ));
    }
    if let Some(host) = surviving_member(ctx) {
        let etcd = &ctx.installed.etcd;
        let is_resumed = etcd.restored == ctx.restored();
        if is_resumed || (etcd.holders.contains(host) && ctx.topology.etcd.iter().any(|(member, _)| member == host)) {
            return Ok(());
        }
        let why = format!("{host} is not an etcd member with the cluster's current data");
        return Err(refusal(why, "Give `--from-member` a host that has it.")
            .evidence(etcd.holders.iter().map(|host| format!("{host} has it"))));
    }
    let target = Target {
        ctx: ctx.clone(),
        step: StepId::new("restore/source", None, None),
        host: None,
        progress: Arc::new(drop),
    };
    let checked = async {
        let path = file(&target).await?;
        verify_snapshot(fs_err::File::open(&path)?.into())?;
        // Every namespace has the CA's certificate in a ConfigMap. Its last whole line is part of the signature.
        let former = ctx.pki.keyring.iter().flat_map(|keyring| keyring.former_cas.iter().rev().cloned());
        for ca in certificates(&ctx.pki.kubernetes.cert).into_iter().chain(former) {
            if contains(&path, ca.lines().rfind(|line| line.len() == 64).unwrap_or("no certificate").as_bytes())? {
                return Ok(());
            }
        }
        bail!("it is a snapshot of another cluster")
    };
    checked.await.map_err(|error| refusal(format!("{error:#}"), "Give an intact snapshot of this cluster."))
}

fn contains(path: &Path, wanted: &[u8]) -> Result<bool> {
    let (mut file, mut window) = (fs_err::File::open(path)?, Vec::new());
    let finder = regex::bytes::Regex::new(&regex::escape(str::from_utf8(wanted)?))?;
    while file.by_ref().take(8 << 20).read_to_end(&mut window)? > 0 {
        if finder.is_match(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(wanted.len()));
    }
    Ok(false)
}
