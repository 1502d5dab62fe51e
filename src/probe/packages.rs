//! Which OS packages a host lacks, and whether its package manager can get them.

use super::OsFamily;
use crate::cluster::Cluster;
use crate::host::{Call, Reply};

const MOST_COMPLAINTS: usize = 3;

fn given(family: OsFamily, packages: &[String]) -> Call {
    let family = if family == OsFamily::Debian { "debian" } else { "red-hat" };
    Call::new("").set("family", family).set_list("packages", packages.iter().map(ToString::to_string))
}

pub(super) fn list_missing(family: OsFamily, packages: &[String]) -> Option<Call> {
    (family != OsFamily::Other && !packages.is_empty())
        .then(|| given(family, packages).script(include_str!("packages_missing.sh")))
}

pub(super) fn missing(reply: &Reply) -> Vec<String> {
    reply.get("missing").lines().map(str::to_owned).collect()
}

/// `NAME=VALUE`, for a download's environment.
pub(super) fn proxy(cluster: &Cluster) -> Vec<String> {
    let proxy = &cluster.proxy;
    let no_proxy = Some(proxy.no_proxy.join(",")).filter(|list| !list.is_empty());
    let settings = [("http_proxy", &proxy.http), ("https_proxy", &proxy.https), ("no_proxy", &no_proxy)];
    settings.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?))).collect()
}

pub(super) fn fetch(cluster: &Cluster, family: OsFamily, packages: &[String]) -> Call {
    given(family, packages).set_list("proxy", proxy(cluster)).script(include_str!("packages_fetch.sh"))
}

/// The version of nftables that would be installed. dnf may print other things before it.
pub(super) fn offered_nft(reply: &Reply) -> Option<String> {
    reply.get("offered-nft").lines().find(|line| line.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned)
}

/// What the package manager said, where it failed.
pub(super) fn complaints(reply: &Reply) -> Option<Vec<String>> {
    let said = reply.find("fetch").filter(|_| reply.find("fetched").is_none())?;
    let complains = |line: &&str| ["E:", "W: Failed", "Error", "No match"].iter().any(|start| line.starts_with(start));
    let mut lines: Vec<&str> = said.lines().filter(complains).take(MOST_COMPLAINTS).collect();
    if lines.is_empty() {
        lines.extend(said.lines().last());
    }
    Some(lines.into_iter().map(without_passwords).collect())
}

fn without_passwords(line: &str) -> String {
    let stripped = |word: &str| {
        let (scheme, rest) = word.split_once("://")?;
        Some(format!("{scheme}://{}", rest.rsplit_once('@')?.1))
    };
    line.split_whitespace().map(|word| stripped(word).unwrap_or_else(|| word.to_owned())).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_keeps_the_mirror_but_not_its_password() {
        let output =
            "\x1efetch\nReading package lists...\nE: Failed to fetch http://me:hunter2@mirror.test/a.deb  404\n";
        assert_eq!(complaints(&Reply::of(output)).unwrap(), ["E: Failed to fetch http://mirror.test/a.deb 404"]);
        assert_eq!(complaints(&Reply::of(&format!("{output}\x1efetched\n"))), None);
    }
}
