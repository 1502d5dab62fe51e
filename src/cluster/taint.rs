//! A node's taint.

use std::fmt;

use serde::Serialize;

/// It serialises as the API has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Taint<'a> {
    pub key: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub value: &'a str,
    pub effect: &'a str,
}

impl<'a> Taint<'a> {
    /// From `key=value:Effect` or `key:Effect`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (label, effect) = text.rsplit_once(':')?;
        let (key, value) = label.split_once('=').unwrap_or((label, ""));
        Some(Self { key, value, effect })
    }
}

impl fmt::Display for Taint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        write!(f, "{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::Host;

    #[test]
    fn a_host_that_takes_no_pods_has_the_taint_of_its_role_once() {
        let taints = |more: &str| {
            let host: Host = toml::from_str(&format!("name = 'a'\nschedulable = false\n{more}")).unwrap();
            host.node_taints(true).iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(taints("roles = ['master']"), ["node-role.kubernetes.io/control-plane:NoSchedule"]);
        assert_eq!(
            taints("roles = ['node']\ntaints = ['gpu=a:NoExecute', 'installer/unschedulable:NoSchedule']"),
            ["installer/unschedulable:NoSchedule", "gpu=a:NoExecute"]
        );
    }
}
