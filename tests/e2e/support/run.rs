//! A command that has run, or is running.

use std::fmt;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use installer::finding::Finding;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

/// Ends a hang, so that it fails one test and not the whole run.
const LIMIT: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub struct Run {
    pub command: String,
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Running::start(command).wait()
    }

    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Running::with_stdin(command, file.into()).wait()
    }

    pub fn succeeded(&self) -> bool {
        self.status == 0
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected exit status {status}\n{self}");
        self
    }

    /// Asserts that stdout or stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}\n{self}");
        self
    }

    /// The trimmed stdout of a run that must have succeeded.
    #[track_caller]
    pub fn text(self) -> String {
        self.ok().stdout.trim().to_owned()
    }

    /// The lines of `--output json`.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}\n{self}"));
        self.stdout.lines().map(parse).collect()
    }

    #[track_caller]
    /// All but `version.end-of-life`, which depends on the day.
    pub fn findings(&self) -> Vec<Finding> {
        let findings =
            self.events().into_iter().filter(|it| it["event"] == "finding" && it["id"] != "version.end-of-life");
        findings.map(|event| serde_json::from_value(event).unwrap()).collect()
    }

    /// The first finding with this id, which must be there.
    #[track_caller]
    pub fn finding(&self, id: &str) -> Finding {
        let found = self.findings().into_iter().find(|finding| finding.id == id);
        found.unwrap_or_else(|| panic!("expected the finding {id}\n{self}"))
    }

    /// The closing `finished` event.
    #[track_caller]
    pub fn finished(&self) -> Value {
        let last = self.events().pop().filter(|event| event["event"] == "finished");
        last.unwrap_or_else(|| panic!("the last event is not `finished`\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} exited with {} after {:.1?}", self.command, self.status, self.elapsed)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            // These would push a failure's cause out of the tail.
            let is_noise = |line: &str| line.contains(r#""outcome":"not_run""#) || line.contains(r#""not_started""#);
            let lines: Vec<&str> = text.lines().filter(|line| !is_noise(line)).collect();
            let tail = &lines[lines.len().saturating_sub(60)..];
            writeln!(f, "--- {name} (last {} of {} lines)\n{}", tail.len(), lines.len(), tail.join("\n"))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Killed when dropped.
pub struct Running {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    start: Instant,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::with_stdin(command, Stdio::null())
    }

    fn with_stdin(command: &mut Command, stdin: Stdio) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy().into_owned()).collect();
        let child = command.stdin(stdin).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        Self { command: format!("`{}`", words.join(" ")), child: child.unwrap(), stdout, stderr, start: Instant::now() }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far: stdout, then stderr.
    pub fn output(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    /// Returns as soon as it has printed the text, and fails if it ends without.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        loop {
            let may_print = self.is_running() && self.start.elapsed() < LIMIT;
            let output = self.output();
            if output.contains(text) {
                return;
            }
            assert!(may_print, "{} never printed {text:?}:\n{output}", self.command);
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        while self.is_running() {
            assert!(self.start.elapsed() < LIMIT, "{} hangs:\n{}", self.command, self.output());
            std::thread::sleep(Duration::from_millis(10));
        }
        let status = self.child.wait().unwrap();
        Run {
            command: self.command.clone(),
            status: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
            elapsed: self.start.elapsed(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for failure in self.output().lines().filter(|line| line.contains(r#""outcome":"failed""#)) {
                eprintln!("meanwhile, in {}: {failure}", self.command);
            }
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()
}
