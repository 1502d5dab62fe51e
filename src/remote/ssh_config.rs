//! The operator's SSH configuration, as OpenSSH itself reads it (`ssh -G`).

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::error::{ErrorKind, RemoteError, Result};

/// `Match exec` runs the operator's own commands, which may hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// Values by lower-case keyword.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SshConfig(BTreeMap<String, Vec<String>>);

impl SshConfig {
    /// `None` where there is no `ssh` to ask.
    pub async fn read(args: &[String], destination: &str) -> Result<Option<Self>> {
        let bad = |why: &str| {
            RemoteError::new(ErrorKind::Auth, format!("the SSH settings cannot be used: {why}"))
                .with_fix(format!("Correct the SSH configuration or `ssh.args` until `ssh -G {destination}` works."))
        };
        let mut ssh = Command::new("ssh");
        ssh.args(["-G", "-T"]).args(args).args(["--", destination]).stdin(Stdio::null()).kill_on_drop(true);
        let output = match tokio::time::timeout(PATIENCE, ssh.output()).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(Err(error)) => return Err(bad(&format!("cannot run ssh: {error}"))),
            Err(_) => return Err(bad("`ssh -G` did not finish")),
        };
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let reasons: Vec<&str> =
                said.lines().map(str::trim).take_while(|line| !line.starts_with("usage:")).collect();
            return Err(bad(&reasons.join("; ")));
        }
        let mut config = Self::parse(&String::from_utf8_lossy(&output.stdout));
        match config.0.remove("host").unwrap_or_default().first() {
            Some(host) if !destination.to_lowercase().ends_with(&host.to_lowercase()) => {
                Err(bad(&format!("`{host}` in `ssh.args` is not an option")))
            }
            _ => Ok(Some(config)),
        }
    }

    pub fn parse(text: &str) -> Self {
        let mut config = Self::default();
        for (keyword, value) in text.lines().filter_map(|line| line.split_once(' ')) {
            config.0.entry(keyword.to_lowercase()).or_default().push(value.to_owned());
        }
        config
    }

    pub fn all(&self, keyword: &str) -> &[String] {
        self.0.get(keyword).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.all(keyword).first().map(String::as_str).filter(|value| *value != "none")
    }

    pub fn flag(&self, keyword: &str) -> Option<bool> {
        self.get(keyword).map(|value| !matches!(value, "no" | "false"))
    }

    /// Zero means "not set" for every number that is read here.
    pub fn number(&self, keyword: &str) -> Option<u16> {
        self.get(keyword)?.parse().ok().filter(|number| *number != 0)
    }

    pub fn take(&mut self, keyword: &str) -> Option<String> {
        self.0.remove(keyword)?.into_iter().next()
    }

    /// Adds what `other` sets, where this one has only what `any_host` has too.
    pub fn fill_from(&mut self, other: &Self, any_host: &Self) {
        const PROXIES: [&str; 2] = ["proxyjump", "proxycommand"];
        let has_own_proxy = PROXIES.iter().any(|keyword| self.all(keyword) != any_host.all(keyword));
        let keywords: BTreeSet<&String> = other.0.keys().chain(any_host.0.keys()).collect();
        for keyword in keywords {
            if self.all(keyword) == any_host.all(keyword) && !(has_own_proxy && PROXIES.contains(&keyword.as_str())) {
                self.0.insert(keyword.clone(), other.all(keyword).to_vec());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_name_wins_where_both_have_a_block() {
        let mut first = SshConfig::parse("user deploy\nport 22\nproxycommand nc %h %p");
        let second = SshConfig::parse("user admin\nport 2222\nproxyjump bastion");
        first.fill_from(&second, &SshConfig::parse("user me\nport 22"));
        assert_eq!((first.get("user"), first.number("port")), (Some("deploy"), Some(2222)));
        assert_eq!((first.get("proxycommand"), first.get("proxyjump")), (Some("nc %h %p"), None));
    }
}
