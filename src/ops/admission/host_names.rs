//! Gives a namespace the host names that its Ingresses have already, so that it can use them again and no other can.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use crate::cluster::{AddOn, Cluster};
use crate::event::Change;
use crate::finding::{Finding, Id};
use crate::kube::{describe, items, text_at};
use crate::ops::RunContext;
use crate::ops::exemptions::{EXEMPT_NAMESPACE, mark};

/// A namespace's names, with commas between them.
const GIVEN: &str = "installer/host-names";

pub(super) fn reserved(cluster: &Cluster) -> Vec<String> {
    let under = |domain| {
        AddOn::all().filter(|add_on| add_on.needs_router()).map(move |add_on| format!("{}.{domain}", add_on.name))
    };
    cluster.apps.domain.iter().flat_map(under).collect()
}

fn annotated(namespace: &Value) -> impl Iterator<Item = &str> {
    let names = namespace["metadata"]["annotations"][GIVEN].as_str().unwrap_or_default();
    names.split(',').map(str::trim).filter(|name| !name.is_empty())
}

/// The longest of the namespaces in whose name `host` ends.
fn owner_by_suffix<'a>(host: &str, domain: &str, namespaces: &'a [Value]) -> Option<&'a str> {
    let label = host.strip_suffix(&format!(".{domain}")).filter(|label| !label.contains('.'))?;
    let names = namespaces.iter().map(|namespace| text_at(namespace, "/metadata/name"));
    names.filter(|name| label.ends_with(&format!("-{name}"))).max_by_key(|name| name.len())
}

#[derive(Debug, Default)]
pub(super) struct Claims {
    /// By namespace: the names that it has, and those that it is to get.
    names: BTreeMap<String, [BTreeSet<String>; 2]>,
    /// Ingresses that can take requests for the cluster's own names.
    intruders: BTreeSet<String>,
}

impl Claims {
    pub async fn find(ctx: &RunContext, namespaces: &[Value], is_enforced: bool) -> Result<Self> {
        let ingresses = ctx.api.list("/apis/networking.k8s.io/v1/ingresses").await?;
        let claims = Self::of(ctx.cluster(), namespaces, &ingresses, is_enforced);
        if !claims.intruders.is_empty() {
            let message = "Some Ingresses can take requests that are meant for the registry, the console or another \
                namespace.";
            let fix = "Give each of their rules a host of its own, or delete them.";
            ctx.remark(Finding::warning(Id::SecurityHostName, message).evidence(claims.intruders.clone()).fix(fix));
        }
        Ok(claims)
    }

    /// Under the policy, only an administrator makes such names. They need recording only where another namespace
    /// could use them.
    fn of(cluster: &Cluster, namespaces: &[Value], ingresses: &[Value], is_enforced: bool) -> Self {
        let mut claims = Self::default();
        let Some(domain) = &cluster.apps.domain else { return claims };
        for ingress in ingresses {
            let own = text_at(ingress, "/metadata/namespace");
            let namespace = namespaces.iter().find(|it| it["metadata"]["name"] == own);
            let Some(namespace) = namespace.filter(|_| own != EXEMPT_NAMESPACE && !own.starts_with("installer-"))
            else {
                continue;
            };
            let had: BTreeSet<String> = annotated(namespace).map(str::to_owned).collect();
            let is_given = |host: &str| {
                had.contains(host)
                    || cluster.access.host_names.get(own).is_some_and(|it| it.iter().any(|it| it == host))
            };
            // A namespace may bring a certificate only if it has been given a name.
            let keeps_certificate =
                !is_enforced && items(ingress, "/spec/tls").iter().any(|tls| tls["secretName"].is_string());
            let rules = items(ingress, "/spec/rules").iter().filter(|rule| rule["http"].is_object());
            for host in rules.map(|rule| text_at(rule, "/host")).filter(|host| !is_given(host)) {
                if host.is_empty() || host == format!("*.{domain}") || reserved(cluster).iter().any(|it| it == host) {
                    let host = if host.is_empty() { "any host" } else { host };
                    claims.intruders.extend((!is_enforced).then(|| format!("{}: {host}", describe(ingress))));
                } else if keeps_certificate
                    || owner_by_suffix(host, domain, namespaces).map_or(!is_enforced, |owner| owner != own)
                {
                    let [_, new] = claims.names.entry(own.to_owned()).or_insert_with(|| [had.clone(), BTreeSet::new()]);
                    new.insert(host.to_owned());
                }
            }
        }
        claims
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let each = self.names.iter().flat_map(|(namespace, [_, new])| new.iter().map(move |name| (namespace, name)));
        each.map(|(namespace, name)| Change::new(format!("give the namespace {namespace} the host name {name}")))
    }

    pub async fn record(&self, ctx: &RunContext) -> Result<()> {
        for (namespace, [had, new]) in &self.names {
            let names = had.union(new).map(String::as_str).collect::<Vec<_>>().join(",");
            mark(ctx, namespace, &json!({"annotations": {GIVEN: names}})).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_keeps_the_names_in_use_but_never_gets_ours() {
        let cluster = toml::from_str("apps.domain = 'apps.test'").unwrap();
        let namespaces = ["team", "blue-team"].map(|name| json!({"metadata": {"name": name}}));
        let hosts =
            ["my-web-team.apps.test", "a-blue-team.apps.test", "shop.test", "registry.apps.test", "*.apps.test"];
        let rules = hosts.map(|host| json!({"host": host, "http": {}}));
        let ingress = [json!({"metadata": {"namespace": "team", "name": "web"}, "spec": {"rules": rules}})];
        let first = Claims::of(&cluster, &namespaces, &ingress, false);
        assert_eq!(Vec::from_iter(&first.names["team"][1]), ["a-blue-team.apps.test", "shop.test"]);
        assert_eq!(first.intruders.len(), 2);
        let later = Claims::of(&cluster, &namespaces, &ingress, true);
        assert_eq!(Vec::from_iter(&later.names["team"][1]), ["a-blue-team.apps.test"]);
        let [mut secured] = ingress;
        secured["spec"]["tls"] = json!([{"secretName": "own"}]);
        assert!(Claims::of(&cluster, &namespaces, &[secured], false).names["team"][1].contains(hosts[0]));
    }
}
