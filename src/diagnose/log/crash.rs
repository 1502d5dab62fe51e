//! Finds Go and Rust panics and uncaught Java and Python exceptions in a stream of lines.

use std::sync::LazyLock;

use regex::Regex;

use super::frames::{self, Frame, Language};
use crate::diagnose::line::shorten;
use crate::diagnose::object::regex;

const MOST_FRAMES: usize = 200;
/// How many other lines may come between a crash's message and its first frame.
const PATIENCE: usize = 12;

static START: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"^[\s`"]*(?:panic|fatal error): (?P<go>.+)"#,
        r#"|Observed a panic(?:.*?[" ]panic\\?"?[=:] ?\\?"(?P<field>[^"]+)|[a-z ]*: (?P<observed>.+))"#,
        r"|thread '[^']*' (?:\([0-9]+\) )?panicked at (?:'(?P<rust>.*)', )?(?P<file>[^ ]+\.rs):(?P<line>[0-9]+)",
        r#"|Exception in thread "[^"]*" (?P<uncaught>.+)"#,
        r"|^(?P<java>(?:[a-z][a-z0-9_]*\.)+[A-Z][A-Za-z0-9$]*(?:Exception|Error)(?::.*)?)$",
        r"|(?P<python>Traceback \(most recent call last\):)",
    ))
});
static PYTHON_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:[A-Za-z_][\w.]*(?:Error|Exception|Exit|Interrupt)(?::.*)?|Exception(?::.*)?|[\w.]*[A-Z]\w+: .*)$")
});
static STAMPED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(?:[IW]\d{4} \d|\[?\d{4}[-/]\d\d[-/]\d\d|time="|level=info|INFO|\{")"#));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The program logged it and went on.
    Survived,
    /// Such a trace may or may not end a program.
    Open,
    Fatal,
}

#[derive(Clone, Debug)]
pub struct Crash {
    pub language: Language,
    pub message: String,
    /// The first frame outside the runtime and its crash handlers.
    pub frame: Option<Frame>,
    /// The program's own frame that led there, where `frame` is a library's.
    pub caller: Option<Frame>,
    pub ending: Ending,
    pub count: usize,
    pub(super) last_line: usize,
}

impl Crash {
    pub fn is_panic(&self) -> bool {
        matches!(self.language, Language::Go | Language::Rust)
    }

    /// A handler logs a panic and raises it again, and reports quote its first line alone.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let alike = self.message.contains(&other.message) || other.message.contains(&self.message);
        match (&self.frame, &other.frame) {
            (Some(a), Some(b)) => a.place == b.place,
            _ => alike,
        }
    }

    pub fn repeat(&mut self, again: Self) {
        let is_raised_again = self.ending != again.ending || self.frame.is_none() || again.frame.is_none();
        let count = if is_raised_again { self.count.max(again.count) } else { self.count + again.count };
        let (ending, last_line) = (self.ending.max(again.ending), again.last_line);
        if again.frame.is_some() && (self.frame.is_none() || again.ending > self.ending) {
            *self = again;
        }
        (self.count, self.ending, self.last_line) = (count, ending, last_line);
    }

    pub(super) fn see_later_line(&mut self, line: &str) {
        if self.ending == Ending::Open && STAMPED.is_match(line) {
            self.ending = Ending::Survived;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tracer(Option<Trace>);

#[derive(Clone, Debug)]
struct Trace {
    crash: Crash,
    frames: Vec<Frame>,
    /// The line before, which in Go and Rust names a frame's function.
    previous: String,
    /// Lines since the last frame.
    idle: usize,
    saw_goroutine: bool,
}

impl Tracer {
    /// Returns a crash once its trace has ended.
    pub fn push(&mut self, line: &str, number: usize) -> Option<Crash> {
        let started = START.is_match(line).then(|| Trace::start(line, number)).flatten();
        if let Some(trace) = &mut self.0 {
            // `panic: X [recovered]` is followed by `panic: X`.
            let is_echo = trace.frames.is_empty() && trace.crash.ending == Ending::Fatal && trace.idle == 0;
            let goes_on =
                if started.is_some() { is_echo && line.contains("panic: ") } else { trace.take(line, number) };
            if goes_on {
                return None;
            }
        }
        std::mem::replace(&mut self.0, started)?.finish()
    }

    pub fn finish(&mut self) -> Option<Crash> {
        self.0.take()?.finish()
    }
}

impl Trace {
    fn start(line: &str, number: usize) -> Option<Self> {
        let found = START.captures(line)?;
        let group = |name: &str| found.name(name).map(|text| text.as_str());
        let mut frames = Vec::new();
        let (language, ending, message) = if let Some(message) = group("go") {
            (Language::Go, Ending::Fatal, message.split(" [recovered").next().unwrap_or(message))
        } else if let Some(message) = group("field").or(group("observed")) {
            let quoted = message.rsplit_once(" (runtime error: ").map(|(_, text)| text.trim_end_matches(')'));
            (Language::Go, Ending::Open, quoted.unwrap_or(message).split("\",\"").next().unwrap_or(message))
        } else if let (Some(file), Some(line)) = (group("file"), group("line")) {
            frames.push(Frame { function: String::new(), place: format!("{file}:{line}") });
            (Language::Rust, Ending::Fatal, group("rust").unwrap_or_default())
        } else if let Some(message) = group("uncaught") {
            (Language::Java, if line.contains("\"main\"") { Ending::Fatal } else { Ending::Open }, message)
        } else if let Some(message) = group("java") {
            (Language::Java, Ending::Open, message)
        } else {
            (Language::Python, Ending::Open, "")
        };
        let message = shorten(message.trim().trim_end_matches('`'));
        let crash = Crash { language, message, frame: None, caller: None, ending, count: 1, last_line: number };
        Some(Self { crash, frames, previous: String::new(), idle: 0, saw_goroutine: false })
    }

    /// Whether the line belongs to the trace.
    fn take(&mut self, line: &str, number: usize) -> bool {
        let (language, text) = (self.crash.language, line.trim());
        if language == Language::Python && !self.crash.message.is_empty() {
            return false;
        }
        if let Some(frame) = frames::parse(language, text, &self.previous) {
            if self.frames.len() == MOST_FRAMES {
                // Python lists the innermost frame last.
                self.frames.remove(if language == Language::Python { 0 } else { MOST_FRAMES - 1 });
            }
            self.frames.push(frame);
            (self.idle, self.crash.last_line) = (0, number);
            self.previous.clear();
            return true;
        }
        self.idle += 1;
        match (language, text.strip_prefix("Caused by: ")) {
            (Language::Go, _) if text.starts_with("goroutine ") => {
                self.saw_goroutine = true;
                return self.frames.is_empty();
            }
            (Language::Rust, _) if self.crash.message.is_empty() => self.crash.message = shorten(text),
            (Language::Java, Some(cause)) => {
                (self.crash.message, self.frames, self.idle) = (shorten(cause), Vec::new(), 0)
            }
            (Language::Python, _) if PYTHON_ERROR.is_match(line.trim_end()) || is_indented_error(text, self.idle) => {
                (self.crash.message, self.crash.last_line) = (shorten(text), number);
            }
            _ => {}
        }
        text[..text.floor_char_boundary(1000)].clone_into(&mut self.previous);
        let patience = if self.frames.is_empty() || language == Language::Python { PATIENCE } else { 3 };
        self.idle <= patience && (self.frames.is_empty() || !STAMPED.is_match(text))
    }

    fn finish(mut self) -> Option<Crash> {
        let is_uncaught = (self.crash.language, self.crash.ending) == (Language::Java, Ending::Fatal);
        let is_sure = is_uncaught || self.saw_goroutine || self.crash.message.starts_with("runtime error");
        if self.frames.is_empty() && !is_sure {
            return None;
        }
        (self.crash.frame, self.crash.caller) = frames::blame(self.crash.language, self.frames);
        Some(self.crash)
    }
}

/// Where a whole traceback is indented, its error is told from source lines by coming after one.
fn is_indented_error(text: &str, lines_since_frame: usize) -> bool {
    lines_since_frame > 1 && PYTHON_ERROR.is_match(text)
}
