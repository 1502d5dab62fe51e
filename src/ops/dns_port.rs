//! Moves CoreDNS from port 1053, where earlier releases had it, to 53. The Service has one target for old and new pods
//! alike, so new pods listen on both ports until the old ones are gone and the Service has moved.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::object_set::ObjectSet;
use super::{Op, Target, manifests};
use crate::event::Change;
use crate::kube::{Api, items, text_at};

const FORMER_PORT: u16 = 1053;
const SERVICE: &str = "/api/v1/namespaces/kube-system/services/kube-dns";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
const ROLL_TIMEOUT: Duration = Duration::from_secs(300);
/// For every kube-proxy to see the Service's new endpoints.
const PROXY_DELAY: Duration = Duration::from_secs(10);

pub struct DnsPort {
    pub target: Arc<Target>,
    pub template: String,
}

impl DnsPort {
    async fn put(&self, wanted: Vec<Value>) -> Result<()> {
        let mut set = ObjectSet::new(self.target.clone(), "default", None);
        set.observe(wanted).await?;
        set.apply().await
    }
}

#[async_trait]
impl Op for DnsPort {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let wanted = manifests::with_images(&self.target, &self.template).await?;
        let change = || Change::new(format!("move CoreDNS from port {FORMER_PORT} to 53"));
        Ok(Vec::from_iter(has_to_move(&self.target.ctx.api, &wanted).await?.then(change)))
    }

    async fn apply(&mut self) -> Result<()> {
        let (api, wanted) = (&self.target.ctx.api, manifests::with_images(&self.target, &self.template).await?);
        self.put(before_the_move(wanted.clone())).await?;
        let rolled = |_| async move {
            ensure!(all_serve_53(&api.pods_of(&api.get(DEPLOYMENT).await?).await?), "its pods are not replaced yet");
            Ok(())
        };
        self.target.wait("CoreDNS to listen on port 53", ROLL_TIMEOUT, rolled).await?;
        self.put(on_both_ports(wanted.clone())).await?;
        tokio::time::sleep(PROXY_DELAY).await;
        self.put(wanted).await
    }
}

/// A site's own template may stay on the former port.
pub(super) async fn has_to_move(api: &Api, wanted: &[Value]) -> Result<bool> {
    let targets =
        |service: &Value, port: Value| items(service, "/spec/ports").iter().any(|it| it["targetPort"] == port);
    Ok(wanted.iter().any(|object| is(object, "Service", "kube-dns") && targets(object, json!("dns")))
        && api.find(SERVICE).await?.is_some_and(|held| targets(&held, json!(FORMER_PORT))))
}

/// The objects as they have to be while old pods serve.
pub(super) fn before_the_move(wanted: Vec<Value>) -> Vec<Value> {
    let mut wanted = on_both_ports(wanted);
    let services = wanted.iter_mut().filter(|object| is(object, "Service", "kube-dns"));
    let ports = services.filter_map(|service| service["spec"]["ports"].as_array_mut()).flatten();
    ports.filter(|port| port["port"] == 53).for_each(|port| port["targetPort"] = FORMER_PORT.into());
    wanted
}

/// One block for both ports would double `lameduck`, and a reload would then outlast the readiness probe's patience.
fn on_both_ports(mut wanted: Vec<Value>) -> Vec<Value> {
    for map in wanted.iter_mut().filter(|object| is(object, "ConfigMap", "coredns")) {
        let corefile =
            format!("{}\n.:{FORMER_PORT} {{\n    forward . 127.0.0.1:53\n}}\n", text_at(map, "/data/Corefile"));
        map["data"]["Corefile"] = corefile.into();
    }
    wanted
}

fn is(object: &Value, kind: &str, name: &str) -> bool {
    object["kind"] == kind && object["metadata"]["name"] == name
}

/// Only ready pods count, as another's node may have failed.
fn all_serve_53(pods: &[Value]) -> bool {
    let is_ready = |pod: &&Value| {
        items(pod, "/status/conditions").iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
    };
    let is_new = |pod: &Value| items(pod, "/spec/containers/0/ports").iter().any(|port| port["name"] == "dns");
    let mut ready = pods.iter().filter(is_ready).peekable();
    ready.peek().is_some() && ready.all(is_new)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::manifest;
    use crate::template::Templates;

    fn built_in() -> Vec<Value> {
        let network = json!({"domain": "cluster.local", "dns_address": "10.0.0.10", "dns_replicas": 2});
        let values = json!({"network": network, "images": {"coredns": "coredns"}});
        manifest::parse("", &Templates::load(None).unwrap().render("manifests/coredns.yaml", &values).unwrap()).unwrap()
    }

    fn of_kind(objects: &[Value], kind: &str) -> Value {
        objects.iter().find(|object| object["kind"] == kind).unwrap().clone()
    }

    #[test]
    fn each_stage_serves_the_port_of_the_one_before_and_only_the_first_replaces_pods() {
        let stages = [before_the_move(built_in()), on_both_ports(built_in()), built_in()];
        let brief = |objects: &Vec<Value>| {
            let (map, service) = (of_kind(objects, "ConfigMap"), of_kind(objects, "Service"));
            let targets: Value = items(&service, "/spec/ports").iter().map(|port| port["targetPort"].clone()).collect();
            let blocks = text_at(&map, "/data/Corefile").lines().filter(|line| line.starts_with(".:"));
            format!("{}{targets}", blocks.collect::<String>().replace('{', ""))
        };
        let expected =
            [".:53 .:1053 [1053,1053,null]", r#".:53 .:1053 ["dns","dns-tcp",null]"#, r#".:53 ["dns","dns-tcp",null]"#];
        assert_eq!(stages.each_ref().map(brief), expected);
        assert_eq!(of_kind(&stages[0], "Deployment"), of_kind(&stages[2], "Deployment"));
    }

    #[test]
    fn the_service_moves_once_only_new_pods_are_ready() {
        let pod =
            |spec: &Value, ready| json!({"spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}});
        let (old, new) = (json!({"containers": [{}]}), &of_kind(&built_in(), "Deployment")["spec"]["template"]["spec"]);
        assert!(!all_serve_53(&[pod(new, "False")]));
        assert!(!all_serve_53(&[pod(new, "True"), pod(&old, "True")]));
        assert!(all_serve_53(&[pod(new, "True"), pod(&old, "False")]));
    }
}
