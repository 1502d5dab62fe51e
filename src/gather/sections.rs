//! Runs a script whose output is in named sections.

use std::net::Ipv4Addr;
use std::time::Duration;

use indexmap::IndexMap;

use crate::diagnose::observations::Outcome;
use crate::remote::{Remote, Script};
use crate::text::quote;

pub(super) type Sections = IndexMap<String, String>;

/// The limit includes connecting, which a dead host draws out.
pub(super) async fn run(
    remote: &dyn Remote,
    body: &str,
    arguments: &[String],
    limit: Duration,
) -> Result<Sections, String> {
    let mark = made_up_word();
    let arguments: Vec<String> = arguments.iter().map(quote).collect();
    let text = format!("set -- {mark} {}\n{}{body}", arguments.join(" "), include_str!("scripts/sections.sh"));
    let output = super::within(limit, async {
        remote.run(Script::new(text).timeout(limit)).await.map_err(|error| error.message)
    })
    .await?;
    let sections = split(&output.text(), &mark);
    if sections.is_empty() { Err(output.stderr.trim().to_owned()) } else { Ok(sections) }
}

/// It starts with a letter, so it is a DNS label too.
pub(super) fn made_up_word() -> String {
    format!("x{}", crate::secret::nonce())
}

fn split(output: &str, mark: &str) -> Sections {
    let separator = format!("\n{mark} ");
    let sections = output.split(&separator).skip(1).map(|section| section.split_once('\n').unwrap_or((section, "")));
    sections.map(|(name, text)| (name.to_owned(), text.to_owned())).collect()
}

/// How the section's command ended, in its own last words.
pub(super) fn outcome(section: &str) -> Outcome {
    let Some((said, status)) = section.rsplit_once("[exit status ") else { return Ok(()) };
    let mut lines = said.lines().filter(|line| !line.starts_with('{') && !line.starts_with("Error: unhealthy"));
    let silent = if status.starts_with("124") { "timed out" } else { "failed" };
    Err(lines.next_back().unwrap_or(silent).to_owned())
}

/// The addresses in the output of `getent`.
pub(super) fn addresses(section: &str) -> Vec<Ipv4Addr> {
    let mut addresses: Vec<Ipv4Addr> =
        section.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect();
    addresses.dedup();
    addresses
}
