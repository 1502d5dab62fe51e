//! firewalld and ufw. The site's own rules stay, and nothing is reloaded.

use std::fmt;

use anyhow::Result;

use super::call::{Call, words};
use super::client::HostClient;
use super::edit::Edit;

#[derive(Debug, Default)]
pub struct Zone {
    pub name: String,
    pub interfaces: Vec<String>,
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    /// `kind` is `port`, `protocol` or `source`.
    Firewalld { zone: String, kind: &'static str, values: Vec<String>, permanent: bool },
    /// Such as `allow 443/tcp`.
    Ufw(String),
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Firewalld { zone, values, permanent, .. } => {
                let when = if *permanent { " permanently" } else { "" };
                write!(f, "allow {} in firewalld's zone {zone}{when}", values.join(" "))
            }
            Self::Ufw(rule) => write!(f, "{rule} in ufw"),
        }
    }
}

fn firewall_cmd(zone: &str, permanent: bool, options: impl IntoIterator<Item = String>) -> Vec<String> {
    let start = ["firewall-cmd"].into_iter().chain(permanent.then_some("--permanent")).map(str::to_owned);
    start.chain([format!("--zone={zone}")]).chain(options).collect()
}

impl HostClient {
    pub async fn active_zones(&self) -> Result<Vec<Zone>> {
        let reply =
            self.run(Call::new("read firewalld's zones").command(["firewall-cmd", "--get-active-zones"])).await?;
        let mut zones: Vec<Zone> = Vec::new();
        for row in reply.rows("") {
            match (&row[..], zones.last_mut()) {
                (["interfaces:", names @ ..], Some(zone)) => zone.interfaces = words(names),
                (["sources:", ranges @ ..], Some(zone)) => zone.sources = words(ranges),
                ([name, ..], _) => zones.push(Zone { name: (*name).to_owned(), ..Zone::default() }),
                _ => {}
            }
        }
        Ok(zones)
    }

    pub async fn default_zone(&self) -> Result<String> {
        let call = Call::new("read firewalld's default zone").command(["firewall-cmd", "--get-default-zone"]);
        Ok(self.run(call).await?.text().to_owned())
    }

    /// What the host lacks of these rules.
    pub async fn missing_rules(&self, rules: Vec<Rule>) -> Result<Vec<Rule>> {
        let mut call = Call::new("read the firewall's rules");
        if rules.iter().any(|rule| matches!(rule, Rule::Ufw(_))) {
            call = call.command(["ufw", "show", "added"]);
        }
        for (index, rule) in rules.iter().enumerate() {
            if let Rule::Firewalld { zone, kind, permanent, .. } = rule {
                call = call.section(&index.to_string()).command(firewall_cmd(
                    zone,
                    *permanent,
                    [format!("--list-{kind}s")],
                ));
            }
        }
        let reply = self.run(call).await?;
        let missing = |(index, mut rule): (usize, Rule)| {
            let is_held = match &mut rule {
                Rule::Firewalld { values, .. } => {
                    values.retain(|value| !reply.get(&index.to_string()).split_whitespace().any(|held| held == value));
                    values.is_empty()
                }
                Rule::Ufw(rule) => {
                    reply.text().lines().any(|line| line.split(" comment ").next() == Some(&format!("ufw {rule}")))
                }
            };
            (!is_held).then_some(rule)
        };
        Ok(rules.into_iter().enumerate().filter_map(missing).collect())
    }
}

impl Edit {
    /// `reset` takes it out again.
    pub fn add_rule(self, rule: &Rule) -> Self {
        let [add, remove] = match rule {
            Rule::Firewalld { zone, kind, values, permanent } => ["add", "remove"].map(|verb| {
                firewall_cmd(zone, *permanent, values.iter().map(|value| format!("--{verb}-{kind}={value}")))
            }),
            Rule::Ufw(rule) => [rule.clone(), rule.replacen("allow", "delete allow", 1)]
                .map(|rule| words(["ufw"].into_iter().chain(rule.split(' ')))),
        };
        self.command([words(["on_reset"]), remove].concat()).command(add)
    }
}
