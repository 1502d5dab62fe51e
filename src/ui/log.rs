//! The debug log: on stderr with `-v` and `-vv`, and whole in each run's directory. Every line is redacted.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, RwLock};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{layer, time::uptime};
use tracing_subscriber::prelude::*;

use super::bars::SCREEN;
use crate::gather::Redactor;
use crate::sync::lock;
use crate::text::printable;

/// Nothing is logged before there is one.
static REDACTOR: RwLock<Option<Redactor>> = RwLock::new(None);
static FILE: Mutex<Option<fs_err::File>> = Mutex::new(None);

/// Is given one whole event at a time.
struct Lines(fn(&str));

impl Write for Lines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        if let Ok(Some(redactor)) = REDACTOR.read().as_deref() {
            self.0(&printable(&redactor.text(&String::from_utf8_lossy(event))));
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(verbosity: u8) {
    // Libraries' events may quote requests, with their credentials.
    let output = |level: Option<Level>, write: fn(&str)| {
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        layer()
            .with_target(false)
            .with_level(false)
            .with_timer(uptime())
            .with_writer(move || Lines(write))
            .with_filter(ours)
            .boxed()
    };
    let shown = [None, Some(Level::INFO), Some(Level::DEBUG)][usize::from(verbosity.min(2))];
    let to_screen = output(shown, |line| drop(SCREEN.suspend(|| io::stderr().write_all(line.as_bytes()))));
    let to_file =
        output(Some(Level::DEBUG), |line| drop(lock(&FILE).as_mut().map(|file| file.write_all(line.as_bytes()))));
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(vec![to_screen, to_file]));
}

pub fn redact_with(redactor: Redactor) {
    if let Ok(mut known) = REDACTOR.write() {
        *known = Some(redactor);
    }
}

pub fn keep_in(run_directory: &Path) -> io::Result<()> {
    *lock(&FILE) = Some(fs_err::File::create(run_directory.join("debug.log"))?);
    Ok(())
}
