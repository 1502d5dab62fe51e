//! Proofs that part of the cluster works. They change nothing.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::target::Hopeless;
use super::{Op, Target, catalog, workloads};
use crate::cluster::paths::{PROBE_APP, PROBE_NAMESPACE};
use crate::cluster::{NFS_PORT, NetworkProvider, OLM_NAMESPACE};
use crate::event::Change;
use crate::kube::etcd::Etcd;
use crate::kube::http::{self, Request};
use crate::kube::readiness::{self, Readiness};
use crate::kube::{describe, exec_in_pod, health, items, olm, text_at};
use crate::playbook::Proof;
use crate::remote::Script;
use crate::text::list;

const CONTROLLER_MANAGER_PORT: u16 = 10257;
const SCHEDULER_PORT: u16 = 10259;
const KUBELET_HEALTH_PORT: u16 = 10248;
const KUBE_PROXY_METRICS_PORT: u16 = 10249;
/// The size of the probe pod's `/large`: many full-sized packets.
const LARGE_BYTES: usize = 65536;

pub struct Prove {
    target: Arc<Target>,
    proof: Proof,
}

impl Prove {
    pub fn new(target: Arc<Target>, proof: Proof) -> Self {
        Self { target, proof }
    }
}

#[async_trait]
impl Op for Prove {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    async fn apply(&mut self) -> Result<()> {
        Ok(())
    }

    async fn settle(&self) -> Result<()> {
        let (proof, target) = (self.proof, &*self.target);
        let own_network = target.goal.cluster().network.provider == NetworkProvider::None;
        let timeout = Duration::from_secs(match proof {
            Proof::ClusterDns | Proof::ProbePod => 180,
            Proof::NodeReady if own_network => 180,
            Proof::NodeReady => 90,
            _ => 45,
        });
        if target.host.is_some() {
            target.facts()?;
        }
        if proof == Proof::CatalogSources {
            return catalog::await_sources(target).await;
        }
        let proven = target.wait(proof.subject(), timeout, |waited| look(proof, target, waited));
        if proof != Proof::ClusterDns {
            return proven.await;
        }
        // One replica is enough, as the other's node may have failed. If none comes up, the pods say why.
        let explained = async {
            tokio::time::sleep(Duration::from_secs(15)).await;
            workloads::wait(target, proof.subject(), &[coredns()], "kube-system", timeout).await
        };
        tokio::select! { result = proven => result, result = explained => result }
    }

    async fn healthy(&self) -> Result<()> {
        look(self.proof, &self.target, Duration::ZERO).await
    }
}

fn coredns() -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "coredns"}})
}

/// One look, which fails with what it saw.
pub(super) async fn look(proof: Proof, target: &Target, waited: Duration) -> Result<()> {
    let (goal, cluster) = (&target.goal, target.goal.cluster());
    let (api, tls) = (&goal.api, goal.api.tls());
    match proof {
        Proof::EtcdMember => health::etcd_member(&*target.remote()?, &goal.etcd_tls).await,
        Proof::EtcdMembership => etcd_membership(target).await,
        Proof::Api => api.get("/version").await.map(drop),
        Proof::ApiServer => {
            health::api_server(&*target.remote()?, &target.address()?.to_string(), cluster.master_port(), tls).await?;
            api.prefer(&target.host()?.name);
            Ok(())
        }
        Proof::ControllerManager => health::local(&*target.remote()?, CONTROLLER_MANAGER_PORT, Some(tls)).await,
        Proof::Scheduler => health::local(&*target.remote()?, SCHEDULER_PORT, Some(tls)).await,
        Proof::Kubelet => health::local(&*target.remote()?, KUBELET_HEALTH_PORT, None).await,
        Proof::KubeProxy => health::local(&*target.remote()?, KUBE_PROXY_METRICS_PORT, None).await,
        Proof::Balancer => {
            Ok(target.remote()?.dial("127.0.0.1", cluster.api.port, Duration::from_secs(2)).await.map(drop)?)
        }
        Proof::Endpoint => {
            // Unlike /readyz this path needs the client certificate, which a balancer that ends TLS loses.
            let request = Request::get(&goal.endpoint, cluster.api.port, "/api/v1/namespaces/default", Some(tls));
            let status = http::send(&*target.remote()?, request).await?.status;
            ensure!(status == 200, "{} answers the administrator with HTTP {status}", goal.endpoint_url());
            Ok(())
        }
        Proof::NodeReady => {
            let node = api.get(&format!("/api/v1/nodes/{}", target.host()?.name)).await?;
            ensure!(readiness::holds(&node, "Ready"), "{}", readiness::condition_message(&node, "Ready"));
            Ok(())
        }
        Proof::ClusterDns => {
            let deployment = api.get("/apis/apps/v1/namespaces/kube-system/deployments/coredns").await?;
            ensure!(deployment["status"]["readyReplicas"].as_u64() > Some(0), "no CoreDNS pod is ready");
            Ok(())
        }
        Proof::ProbePod => {
            let pod = probe_pod(target, &target.host()?.name).await?;
            match workloads::pod_state(api, &pod, waited).await? {
                Readiness::Ready => Ok(()),
                Readiness::Stuck(why, _) if waited.as_secs() > 45 => bail!(Hopeless(why)),
                Readiness::Stuck(why, _) | Readiness::Waiting(why) => bail!(why),
            }
        }
        Proof::Nfs => Ok(target.remote()?.dial("127.0.0.1", NFS_PORT, Duration::from_secs(2)).await.map(drop)?),
        Proof::VirtualAddress => one_holder(target).await,
        Proof::CatalogSources => {
            let sources = api.get(&olm::collection(OLM_NAMESPACE, "catalogsources")).await?;
            let unready = items(&sources, "/items").iter().find(|source| readiness::of(source) != Readiness::Ready);
            unready.map_or(Ok(()), |source| bail!("{} is not READY", describe(source)))
        }
        Proof::PodToPod => pod_to_pod(target, waited).await,
        Proof::ServiceAddress => {
            let service = api.get(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}/services/{PROBE_APP}")).await?;
            fetch_from_pod(target, &format!("http://{}/", text_at(&service, "/spec/clusterIP")), waited).await.map(drop)
        }
        Proof::PodDns => {
            let url = format!("http://{PROBE_APP}.{PROBE_NAMESPACE}.svc.{}./", cluster.network.domain);
            fetch_from_pod(target, &url, waited).await.map(drop)
        }
        Proof::KubeletLogs => {
            let pod = probe_pod(target, &target.host()?.name).await?;
            let name = text_at(&pod, "/metadata/name");
            let log = api.text(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}/pods/{name}/log")).await?;
            ensure!(log.contains(name), "the log of {PROBE_NAMESPACE}/{name} lacks the line that the pod wrote");
            Ok(())
        }
    }
}

async fn etcd_membership(target: &Target) -> Result<()> {
    let (goal, remote) = (&target.goal, target.remote()?);
    health::etcd_member(&*remote, &goal.etcd_tls).await?;
    let members = Etcd { host: &*remote, tls: &goal.etcd_tls }.members().await?;
    let voters: BTreeSet<&str> =
        members.iter().filter(|member| !member.is_learner).map(|member| &*member.name).collect();
    let absent: Vec<&str> =
        goal.etcd.iter().map(|(name, _)| name.as_str()).filter(|name| !voters.contains(name)).collect();
    ensure!(absent.is_empty(), "it does not count {} among its members", list(absent, 5));
    Ok(())
}

async fn one_holder(target: &Target) -> Result<()> {
    let (goal, mut holders) = (&target.goal, Vec::new());
    let address = goal.cluster().api.virtual_address.context("there is no `api.virtual_address`")?;
    for host in
        goal.cluster().balancers().into_iter().filter(|host| goal.survey.get(&host.name).is_some_and(Result::is_ok))
    {
        let held = goal.fleet.get(&host.name)?.run(Script::new(format!("ip -o -4 address show to {address}"))).await?;
        holders.extend((!held.stdout.is_empty()).then_some(&host.name));
    }
    ensure!(!holders.is_empty(), "keepalived.service has put {address} on no balancer");
    ensure!(
        holders.len() == 1,
        "{} all hold {address}: VRRP (IP protocol 112) does not pass between them",
        list(holders, 5)
    );
    Ok(())
}

async fn probe_pod(target: &Target, node: &str) -> Result<Value> {
    let query = format!("labelSelector=app%3D{PROBE_APP}&fieldSelector=spec.nodeName%3D{node}");
    let pods = target.goal.api.get(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}/pods?{query}")).await?;
    let pod = items(&pods, "/items").iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pod.cloned().with_context(|| format!("{node} has no pod of {PROBE_NAMESPACE}/{PROBE_APP} yet"))
}

async fn fetch_from_pod(target: &Target, url: &str, waited: Duration) -> Result<Vec<u8>> {
    // A first packet is often lost while a Service is being set up, and asking again is quicker than waiting.
    let seconds = if waited < Duration::from_secs(3) { "1" } else { "4" };
    let pod = probe_pod(target, &target.host()?.name).await?;
    let output = exec_in_pod(&*target.remote()?, &pod, &["timeout", seconds, "wget", "-q", "-O", "-", url]).await?;
    match output.stderr.trim() {
        _ if output.status == 0 => Ok(output.stdout),
        "" | "Terminated" => bail!("{url}: no answer within {seconds} s"),
        said => bail!("{url}: {said}"),
    }
}

/// Each node fetches from the next one that is up, so the cost is linear and every node is both ends.
async fn pod_to_pod(target: &Target, waited: Duration) -> Result<()> {
    let (goal, own) = (&target.goal, &target.host()?.name);
    let after = goal.ring.partition_point(|node| node <= own);
    let reachable = |node: &&String| goal.survey.get(*node).is_some_and(Result::is_ok);
    for node in goal.ring[after..].iter().chain(&goal.ring[..after]).filter(reachable) {
        let Some(pod) = probe_pod(target, node).await.ok().filter(|pod| readiness::holds(pod, "Ready")) else {
            continue;
        };
        let url = format!("http://{}:8080/large", text_at(&pod, "/status/podIP"));
        let bytes = fetch_from_pod(target, &url, waited).await.with_context(|| format!("the pod on {node}"))?.len();
        ensure!(bytes == LARGE_BYTES, "only {bytes} of {LARGE_BYTES} bytes came from the pod on {node}");
        return Ok(());
    }
    bail!("no probe pod is ready")
}
