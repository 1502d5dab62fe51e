//! The scripts that collect evidence, and what their commands print.

use std::net::Ipv4Addr;
use std::time::Duration;

use indexmap::IndexMap;

use super::request::within;
use crate::diagnose::observations::Outcome;
use crate::host::{Call, HostClient};

pub(super) type Sections = IndexMap<String, String>;

/// The limit includes connecting, which a dead host draws out.
pub(super) async fn run(
    host: &HostClient,
    name: &'static str,
    script: &'static str,
    arguments: &[String],
    limit: Duration,
) -> Result<Sections, String> {
    let call = Call::new(name).command(["set", "--"].into_iter().chain(arguments.iter().map(String::as_str)));
    let call = call.script(include_str!("scripts/background.sh")).script(script).timeout(limit);
    let reply = within(limit, async { host.probe(call).await.map_err(|error| error.message) }).await?;
    Ok(reply.all().map(|(name, text)| (name.to_owned(), text.to_owned())).collect())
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
