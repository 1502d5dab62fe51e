//! Mounts that only the lab sees, and that vanish with its processes.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

const NOTHING: Option<&str> = None;

/// Gives the calling thread, and the programs that it starts, mounts of their own.
pub fn unshare_mounts() -> Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)
        .context("could not make a mount namespace (inside a container, the lab needs a privileged one)")?;
    mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_SLAVE, NOTHING).context("could not detach the mounts")
}

pub fn with_private_mounts<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| scope.spawn(|| unshare_mounts().and_then(|()| work())).join())
        .map_err(|_| anyhow!("a thread of the lab panicked"))?
}

pub fn bind(source: &Path, target: &Path) -> Result<()> {
    mount(Some(source), target, NOTHING, MsFlags::MS_BIND, NOTHING)
        .with_context(|| format!("could not mount {} on {}", source.display(), target.display()))
}

/// Mounts `upper` over `layers`, topmost first.
pub fn overlay(layers: &[impl AsRef<Path>], upper: &Path, work: &Path, target: &Path) -> Result<()> {
    let lower: Vec<String> = layers.iter().map(|layer| layer.as_ref().display().to_string()).collect();
    let options = format!("lowerdir={},upperdir={},workdir={}", lower.join(":"), upper.display(), work.display());
    let attempt = |options: &str| mount(Some("overlay"), target, Some("overlay"), MsFlags::empty(), Some(options));
    // Without `volatile` (Linux 5.10), stopping a host would first write all of the machine's dirty pages out.
    attempt(&format!("{options},volatile")).or_else(|_| attempt(&options)).with_context(|| {
        format!("could not mount an overlay on {}, which must not be on an overlay or NFS itself", target.display())
    })
}
