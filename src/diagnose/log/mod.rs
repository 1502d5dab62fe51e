//! A log's digest, made a line at a time: what its patterns hit, its crashes, and the line that says why.

mod crash;
mod frames;

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::line::{LONGEST_QUOTE, shorten, without_prefix};
use super::object::regex;
use super::patterns::{Captured, Pattern, Patterns, captured, fill};

pub(super) use crash::{Crash, Ending};

const MOST_HITS_OF_A_PATTERN: usize = 16;
const MOST_CRASHES: usize = 16;
/// Past this many hits, a pattern's groups are read from a sample of its lines only.
const HITS_READ_IN_FULL: usize = 2000;
/// How many lines before its end a log can still say why it ended.
const NEAR_THE_END: usize = 20;

static FATAL: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"^F\d{4} \d|level"?[=:]"?(?:fatal|panic)|FATAL|^(?:[Ee]rror|[Ff]atal): |"command failed"|\[(?:ALERT|emerg)\]"#,
        r"| C \| |^flag provided but not defined|Failed (?:at step|to locate executable)|^exec .*: (?:exec format|no such)",
    ))
});
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^E\d{4} \d|level"?[=:]"?error|ERROR| E \| |(?i-u:permission denied|no such file|address already in use)"#)
});
/// systemd's remarks on a unit, and the lines of `systemctl status`, which are not the program's.
static MANAGER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:[\w@.-]+\.service[: ]|(?:Start(?:ed|ing)|Stopp(?:ed|ing)|Failed to start|Unit) |-- |Job for )")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Container {
        namespace: String,
        pod: String,
        container: String,
        is_previous: bool,
    },
    Unit {
        host: String,
        name: String,
    },
    /// The hints are the words of its path or of the command that printed it. One may be a pod's name.
    Text {
        hints: Vec<String>,
        directory: String,
    },
}

impl Default for Source {
    fn default() -> Self {
        Self::Text { hints: Vec::new(), directory: String::new() }
    }
}

/// The lines that one pattern matched with the same groups.
#[derive(Clone, Debug)]
pub(super) struct Hit {
    pub pattern: Arc<Pattern>,
    pub captured: Captured,
    pub line: String,
    pub count: usize,
    /// The fatal line that came before it.
    pub after: Option<String>,
    last_seen: usize,
    is_cleared: bool,
    relapses: usize,
}

impl Hit {
    pub fn message(&self) -> String {
        fill(&self.pattern.message, &self.captured)
    }

    pub fn fix(&self) -> String {
        fill(&self.pattern.fix, &self.captured)
    }

    pub fn group(&self, name: &str) -> Option<&str> {
        self.captured.get(name).map(String::as_str)
    }

    pub fn quote(&self) -> String {
        times(&self.line, self.count)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    pub source: Source,
    /// The file that it is in.
    pub label: String,
    pub lines: usize,
    pub hits: Vec<Hit>,
    pub crashes: Vec<Crash>,
    /// Each with its line's number.
    fatal: Option<(usize, String)>,
    error: Option<(usize, String)>,
    last: String,
    /// What said why, when systemd last saw the program exit.
    at_exit: Option<String>,
    tracer: crash::Tracer,
}

impl Log {
    pub fn new(source: Source, label: &str) -> Self {
        Self { source, label: label.to_owned(), ..Self::default() }
    }

    pub fn push(&mut self, line: &str, patterns: &Patterns) {
        let line = without_prefix(line);
        if line.trim().is_empty() {
            return;
        }
        self.lines += 1;
        if let Some(crash) = self.tracer.push(line, self.lines) {
            self.add_crash(crash);
        }
        let line = line.trim();
        if let Some(crash) = self.crashes.last_mut() {
            crash.see_later_line(line);
        }
        if patterns.set.is_match(line.as_bytes()) {
            self.match_patterns(line, patterns);
        }
        if FATAL.is_match(line) {
            // Of several in a row the first is the fault, and the rest give up on it.
            match &mut self.fatal {
                Some((number, _)) if *number + 1 == self.lines => *number = self.lines,
                fatal => *fatal = Some((self.lines, shorten(line))),
            }
        } else if MANAGER.is_match(line) {
            if line.contains("process exited") {
                self.at_exit = self.own_why().map(str::to_owned);
                (self.fatal, self.error) = (None, None);
            }
            return;
        } else if ERROR.is_match(line) {
            self.error = Some((self.lines, shorten(line)));
        }
        self.last = shorten(line);
    }

    pub fn finish(mut self) -> Self {
        if let Some(crash) = self.tracer.finish() {
            self.add_crash(crash);
        }
        self
    }

    /// The hits that were frequent enough and that no later line cleared. A fault that keeps coming back stands.
    pub fn standing_hits(&self) -> impl Iterator<Item = &Hit> {
        let total = |hit: &Hit| self.hits_of(&hit.pattern).map(|hit| hit.count).sum::<usize>();
        self.hits.iter().filter(move |hit| (!hit.is_cleared || hit.relapses >= 2) && total(hit) >= hit.pattern.at_least)
    }

    pub fn is_previous(&self) -> bool {
        match &self.source {
            Source::Container { is_previous, .. } => *is_previous,
            Source::Text { hints, .. } => {
                self.label.contains("previous") || hints.iter().any(|hint| hint == "--previous" || hint == "-p")
            }
            Source::Unit { .. } => false,
        }
    }

    pub fn is_near_the_end(&self, hit: &Hit) -> bool {
        self.lines - hit.last_seen <= NEAR_THE_END
    }

    /// The crash that ended it.
    pub fn final_crash(&self) -> Option<&Crash> {
        let ended_it = |crash: &&Crash| crash.ending == Ending::Fatal || self.lines - crash.last_line <= 3;
        self.crashes.iter().filter(ended_it).max_by_key(|crash| crash.last_line)
    }

    /// The line that best says why the program ended.
    pub fn why(&self) -> Option<&str> {
        self.at_exit.as_deref().or(self.own_why())
    }

    /// Its last line that calls itself fatal.
    pub fn fatal(&self) -> Option<&str> {
        self.fatal.as_ref().map(|(_, line)| line.as_str())
    }

    /// A fatal line that ends the log, in a logger's format and so not prose or a tool's complaint.
    pub fn last_words(&self) -> Option<&str> {
        static LOGGED: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"^F\d{4} \d|level"?[=:]"?fatal|"command failed"|\| C \| "#));
        let (number, line) = self.fatal.as_ref()?;
        (self.lines - number <= NEAR_THE_END && LOGGED.is_match(line)).then_some(line)
    }

    /// Its last error, where that is recent.
    pub fn recent_error(&self) -> Option<&str> {
        self.error.as_ref().filter(|(number, _)| self.lines - number <= NEAR_THE_END).map(|(_, line)| line.as_str())
    }

    pub fn is_worth_keeping(&self) -> bool {
        let is_anonymous = matches!(&self.source, Source::Text { hints, .. } if hints.is_empty());
        let says_something = !self.hits.is_empty() || !self.crashes.is_empty() || self.fatal.is_some();
        says_something || (self.lines > 0 && !is_anonymous)
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        1024 * (1 + 2 * self.hits.len() + self.crashes.len())
    }

    fn own_why(&self) -> Option<&str> {
        self.fatal().or(self.recent_error()).or(Some(self.last.as_str()).filter(|last| !last.is_empty()))
    }

    fn hits_of<'a>(&'a self, pattern: &'a Arc<Pattern>) -> impl Iterator<Item = &'a Hit> {
        self.hits.iter().filter(|hit| Arc::ptr_eq(&hit.pattern, pattern))
    }

    fn add_crash(&mut self, crash: Crash) {
        if let Some(known) = self.crashes.iter_mut().find(|known| known.is_same_as(&crash)) {
            known.repeat(crash);
        } else {
            self.crashes.truncate(MOST_CRASHES - 1);
            self.crashes.push(crash);
        }
    }

    fn match_patterns(&mut self, line: &str, patterns: &Patterns) {
        let matched = patterns.set.matches(line.as_bytes());
        let clearing = patterns.all.iter().filter_map(|pattern| Some((pattern, pattern.cleared_by.as_ref()?)));
        for (index, (pattern, cleared_by)) in clearing.enumerate() {
            if matched.matched(patterns.all.len() + index) && self.hits_of(pattern).next().is_some() {
                let names = captured(cleared_by, line).unwrap_or_default();
                for hit in self.hits.iter_mut().filter(|hit| Arc::ptr_eq(&hit.pattern, pattern)) {
                    let agrees = |(group, name): (&String, &String)| {
                        hit.group(group).is_none_or(|own| own.to_lowercase().contains(&name.to_lowercase()))
                    };
                    hit.is_cleared |= names.iter().all(agrees);
                }
            }
        }
        for pattern in matched.iter().filter_map(|index| patterns.all.get(index)) {
            self.hit(pattern, line);
        }
    }

    fn hit(&mut self, pattern: &Arc<Pattern>, line: &str) {
        let (kinds, total) = self.hits_of(pattern).fold((0, 0), |(kinds, total), hit| (kinds + 1, total + hit.count));
        let groups = (total < HITS_READ_IN_FULL || total % 101 == 0).then(|| captured(&pattern.regex, line)).flatten();
        let own = |hit: &Hit| Arc::ptr_eq(&hit.pattern, pattern);
        let known =
            self.hits.iter().rposition(|hit| own(hit) && groups.as_ref().is_none_or(|new| *new == hit.captured));
        let after = self.fatal().or(self.recent_error()).map(str::to_owned);
        match (known, groups) {
            (Some(index), _) => {
                let hit = &mut self.hits[index];
                hit.relapses += usize::from(hit.is_cleared);
                (hit.count, hit.last_seen, hit.is_cleared) = (hit.count + 1, self.lines, false);
                hit.after = after.or(hit.after.take());
            }
            (None, Some(captured)) if kinds < MOST_HITS_OF_A_PATTERN => self.hits.push(Hit {
                pattern: pattern.clone(),
                captured,
                line: around_match(line, pattern),
                count: 1,
                after,
                last_seen: self.lines,
                is_cleared: false,
                relapses: 0,
            }),
            (None, _) => self.hits.iter_mut().filter(|hit| own(hit)).take(1).for_each(|hit| hit.count += 1),
        }
    }
}

/// In a very long line, what matched matters more than the line's ends.
fn around_match(line: &str, pattern: &Pattern) -> String {
    let found = pattern.regex.find(line.as_bytes()).filter(|_| line.len() > 4 * LONGEST_QUOTE);
    let part = found.and_then(|found| line.get(found.start()..line.ceil_char_boundary(found.end() + 160)));
    shorten(part.unwrap_or(line))
}

/// A line with how often it was seen.
pub(super) fn times(line: &str, count: usize) -> String {
    if count > 1 { format!("{line} ({count} times)") } else { line.to_owned() }
}
