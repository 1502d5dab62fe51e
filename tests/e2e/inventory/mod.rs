//! Inventories, through the real binary. Nothing here connects to a host.

mod commands;
mod fuzz;
mod samples;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

struct Ran {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

/// Runs the words of `command`, with `last` as the last argument.
fn installer(command: &str, last: impl AsRef<Path>) -> Ran {
    let mut process = Command::new(env!("CARGO_BIN_EXE_installer"));
    process.args(command.split(' ')).arg(last.as_ref()).current_dir(fixture("")).env_clear();
    let output = process.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fixture(path: &str) -> PathBuf {
    project("tests/e2e/inventory/fixtures").join(path)
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&fs_err::read_to_string(path).unwrap()).unwrap()
}

/// Each public inventory by name.
fn public_samples() -> Vec<(String, PathBuf)> {
    let entries = fs_err::read_dir(crate::support::shared("inventories")).unwrap();
    let sample = |path: PathBuf| {
        let name = path.file_stem()?.to_str()?.to_owned();
        match path.extension()?.to_str()? {
            "ini" | "yml" => Some((name, path)),
            "d" => Some((
                name,
                ["hosts.ini", "hosts.yml"].map(|file| path.join(file)).into_iter().find(|file| file.exists())?,
            )),
            _ => None,
        }
    };
    let mut samples: Vec<_> = entries.filter_map(|entry| sample(entry.unwrap().path())).collect();
    samples.sort();
    assert!(samples.len() >= 32);
    samples
}
