//! Scripts whose output comes in named sections, so that one round trip answers many questions.

use std::time::Duration;

use crate::remote::{ErrorKind, Remote, RemoteError, Script};
pub(super) use crate::text::bash_array as array;
use crate::text::quote;

/// Defines `section NAME`, which starts a section, and `show FILE`, which prints a file without a fork.
const PRELUDE: &str = r#"section() { printf '\036%s\n' "$1"; }
show() { local text; [[ -f $1 && -r $1 ]] && { IFS= read -r -d '' text <"$1"; printf %s "${text//$'\036'/}"; }; }
"#;

/// Runs a script to its end, after the prelude. With `pid_file`, it runs in that process's network namespace.
pub(super) async fn run(
    remote: &dyn Remote,
    pid_file: Option<&str>,
    body: &str,
    timeout: Duration,
) -> Result<String, RemoteError> {
    let text = format!("{PRELUDE}{body}\nsection end\n");
    let enter = |file: &str| format!("nsenter -t \"$(<{})\" -n bash -c {}", quote(file), quote(&text));
    let text = pid_file.map_or_else(|| text.clone(), enter);
    let output = remote.run(Script::new(text).timeout(timeout)).await?;
    let text = output.text();
    if Sections::parse(&text).find("end").is_some() {
        return Ok(text);
    }
    Err(RemoteError {
        host: remote.host().to_owned(),
        kind: ErrorKind::Dropped,
        message: format!("a probe ended early, with status {}: {}", output.status, output.stderr.trim()),
        fix: None,
    })
}

/// A bash assignment of text.
pub(super) fn variable(name: &str, value: impl ToString) -> String {
    format!("{name}={}\n", quote(value.to_string()))
}

pub(super) struct Sections<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Sections<'a> {
    pub fn parse(output: &'a str) -> Self {
        Self(output.split('\x1e').skip(1).filter_map(|section| section.split_once('\n')).collect())
    }

    pub fn find(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(found, _)| *found == name).map(|(_, text)| *text)
    }

    /// A section's trimmed text, which is empty where there is none.
    pub fn get(&self, name: &str) -> &'a str {
        self.find(name).unwrap_or_default().trim()
    }

    /// The words of each line of a section.
    pub fn rows(&self, name: &str) -> impl Iterator<Item = Vec<&'a str>> + use<'a> {
        self.get(name).lines().map(|line| line.split_whitespace().collect())
    }

    /// The sections named `KIND ARGUMENT`, by argument.
    pub fn each(&self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(name, text)| Some((name.strip_prefix(kind)?.strip_prefix(' ')?, *text)))
    }
}

/// The word after `key`, as `ip` prints its settings.
pub(super) fn after<'a>(words: &[&'a str], key: &str) -> Option<&'a str> {
    words.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1])
}

/// The value of `KEY=value` among lines, without quotes.
pub(super) fn setting<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = text.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='))?;
    Some(value.trim_matches(['"', '\'']))
}

#[cfg(test)]
pub(super) fn run_here(body: &str) -> String {
    let bash = std::process::Command::new("bash").env("LC_ALL", "C").arg("-c").arg(format!("{PRELUDE}{body}")).output();
    String::from_utf8(bash.unwrap().stdout).unwrap()
}
