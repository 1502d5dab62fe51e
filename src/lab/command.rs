//! Running the machine's own programs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::text::last_lines;

/// Searched besides `PATH`, which often lacks them under `su` or cron.
const SYSTEM_DIRECTORIES: [&str; 2] = ["/usr/sbin", "/sbin"];

pub fn find(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(SYSTEM_DIRECTORIES.map(PathBuf::from));
    directories.map(|directory| directory.join(program)).find(|file| file.is_file())
}

pub fn program(name: &str) -> Command {
    Command::new(find(name).unwrap_or_else(|| name.into()))
}

/// A program that the kernel ends with this thread, so that a killed `lab up` starts nothing afterwards.
pub fn tethered(name: &str) -> Command {
    let mut command = program("setpriv");
    command.args(["--pdeathsig", "KILL"]).arg(find(name).unwrap_or_else(|| name.into()));
    command
}

/// A bash script with paths as its arguments, and a `PATH` that also works inside a Debian root.
pub fn script(text: &str, arguments: &[&Path]) -> Command {
    let mut command = tethered("bash");
    let path = std::env::var("PATH").unwrap_or_default();
    command.args(["-c", text, "lab"]).args(arguments);
    command.env("PATH", format!("{path}:/usr/sbin:/usr/bin:/sbin:/bin")).env("LC_ALL", "C").env_remove("TMPDIR");
    command
}

/// Runs a command to its end. `what` completes "could not …".
pub fn run(command: &mut Command, what: &str) -> Result<()> {
    run_with_input(command, "", what)
}

pub fn run_with_input(command: &mut Command, input: &str, what: &str) -> Result<()> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("could not {what}: {} did not start", command.get_program().display()))?;
    if let Some(mut stdin) = child.stdin.take() {
        // A program that has already failed says why on stderr.
        let _ = stdin.write_all(input.as_bytes());
    }
    let output = child.wait_with_output()?;
    if !output.status.success() {
        bail!("could not {what} ({}):\n{}", output.status, last_lines(&String::from_utf8_lossy(&output.stderr), 15));
    }
    Ok(())
}
