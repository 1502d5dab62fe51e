//! Text or JSON, with foreign text made harmless.

use std::io::Write;

use serde::Serialize;

use crate::event::Event;
use crate::finding::Finding;
use crate::text::printable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One object a line, each with `event`
    Json,
}

#[derive(Clone, Copy, Debug)]
pub struct Printer {
    pub format: Format,
}

impl Printer {
    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// A result: `text` for people, or `json` (an object with `event`) for programs.
    pub fn result(&self, text: &str, json: impl Serialize) {
        match self.format {
            Format::Text => self.text(text),
            Format::Json => self.json(&json),
        }
    }

    /// Lines for people on stdout. JSON output leaves them out.
    pub fn text(&self, text: &str) {
        self.styled(&printable(text));
    }

    /// A document such as a kubeconfig, exactly as it is, in either format.
    pub fn document(&self, text: &str) {
        // A reader that has gone away, such as `head`, is no error.
        let _ = std::io::stdout().write_all(text.as_bytes());
    }

    /// A line of progress, on stderr.
    pub fn progress(&self, text: &str) {
        let _ = writeln!(std::io::stderr(), "{}", printable(text));
    }

    /// Findings as a result, on stdout.
    pub fn findings(&self, findings: &[Finding]) {
        for finding in findings {
            match self.format {
                Format::Text => self.styled(&super::finding::render(finding, false)),
                Format::Json => self.json(&Event::Finding(finding.clone())),
            }
        }
    }

    /// Findings that are not the command's result. As text they go to stderr, to keep a piped document clean.
    pub fn remarks(&self, findings: &[Finding]) {
        if self.is_json() {
            return self.findings(findings);
        }
        for finding in findings {
            let _ = writeln!(std::io::stderr(), "{}", super::finding::render(finding, true));
        }
    }

    /// Text whose foreign parts are already printable.
    pub(super) fn styled(&self, text: &str) {
        if self.format == Format::Text {
            self.document(&format!("{text}\n"));
        }
    }

    pub(super) fn json(&self, value: &impl Serialize) {
        if let Ok(line) = serde_json::to_string(value) {
            self.document(&format!("{line}\n"));
        }
    }
}
