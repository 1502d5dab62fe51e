//! Waiting for a condition, or for another process.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use fs_err as fs;

const PATIENCE: Duration = Duration::from_secs(90);

/// Holds a directory's lock until it is dropped, or until this process dies.
pub(super) fn lock(directory: &Path) -> Result<std::fs::File> {
    fs::create_dir_all(directory)?;
    let handle = std::fs::File::open(directory)?;
    handle.lock().with_context(|| format!("could not lock {}", directory.display()))?;
    Ok(handle)
}

pub(super) fn wait_until(what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !done()? {
        if start.elapsed() > PATIENCE {
            bail!("timed out after {} s waiting for {what}", PATIENCE.as_secs());
        }
        std::thread::sleep(Duration::from_millis(30));
    }
    Ok(())
}
