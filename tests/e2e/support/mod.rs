//! What the end-to-end tests share: the real binary, labs, temporary files and waiting.

// Each area of the tests uses a part of this.
#![allow(dead_code, unused_imports)]

mod clients;
mod lab;
mod random;
mod run;
mod scratch;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use clients::{Visitor, Writer};
pub use lab::Lab;
pub use random::seeded;
pub use run::{Run, Running};
pub use scratch::Scratch;

pub const BINARY: &str = env!("CARGO_BIN_EXE_installer");
pub const HA: &str = "inventories/lab-ha.toml";
pub const SINGLE: &str = "inventories/lab-single.toml";

/// The binary outside any lab, in the project's directory, without colours or the caller's `INSTALLER_*` variables.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("INSTALLER_")) {
        command.env_remove(name);
    }
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).env("NO_COLOR", "1");
    command.env("INSTALLER_STATE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("state"));
    command
}

/// Runs [`command`]. It must not be one that connects to hosts.
pub fn installer(arguments: &[&str]) -> Run {
    Run::of(&mut command(arguments))
}

/// A path under `../shared`. Mark its test `#[cfg_attr(not(shared_inputs), ignore = "needs ../shared")]`.
#[track_caller]
pub fn shared(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    assert!(path.exists(), "this test needs {}", path.display());
    path
}

/// The directory for `lab up --binaries` with a minor version of Kubernetes that no package has.
#[track_caller]
pub fn binaries(minor: &str) -> String {
    let all = std::env::var("INSTALLER_BINARIES").expect("INSTALLER_BINARIES has a directory for each minor version");
    format!("{all}/{minor}")
}

/// Polls until `attempt` gives a value. The limit only ends a hang: it is no measure of speed.
#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    within(Duration::from_secs(180), what, attempt)
}

#[track_caller]
pub fn within<T>(limit: Duration, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < limit, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(300));
    }
}
