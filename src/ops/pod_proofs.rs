//! Proofs that are made from inside the probe pod on a node.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::target::Hopeless;
use super::{Target, workloads};
use crate::cluster::paths::{PROBE_APP, PROBE_NAMESPACE};
use crate::kube::readiness::{self, Readiness};
use crate::kube::{exec_in_pod, items, text_at};
use crate::sync::lock;

/// The size of the probe pod's `/large`: many full-sized packets.
const LARGE_BYTES: usize = 65536;
/// Only a wait's first look is this young.
const FIRST_LOOK: Duration = Duration::from_millis(100);

/// What the run has learnt of the probe, so that the API is not asked again for each proof.
#[derive(Default)]
pub(super) struct ProbePods {
    /// By node, with only the fields that the proofs use.
    ready: Mutex<HashMap<String, Value>>,
    service_address: OnceCell<String>,
}

pub(super) async fn runs(target: &Target, waited: Duration) -> Result<()> {
    let pod = current_pod(target, &target.host()?.name).await?;
    match workloads::pod_state(&target.goal.api, &pod, waited).await? {
        Readiness::Ready => Ok(()),
        Readiness::Stuck(why, _) if waited.as_secs() > 45 => bail!(Hopeless(why)),
        Readiness::Stuck(why, _) | Readiness::Waiting(why) => bail!(why),
    }
}

/// Each node fetches from the next one that is up, so the cost is linear and every node is both ends.
pub(super) async fn reaches_next_node(target: &Target, waited: Duration) -> Result<()> {
    let (goal, own) = (&target.goal, &target.host()?.name);
    let after = goal.ring.partition_point(|node| node <= own);
    for node in goal.ring[after..].iter().chain(&goal.ring[..after]).filter(|node| goal.facts(node).is_some()) {
        let Ok(pod) = ready_pod(target, node, waited).await else { continue };
        let url = format!("http://{}:8080/large", text_at(&pod, "/status/podIP"));
        let bytes = fetch(target, &url, waited).await.with_context(|| format!("the pod on {node}"))?.len();
        ensure!(bytes == LARGE_BYTES, "only {bytes} of {LARGE_BYTES} bytes came from the pod on {node}");
        return Ok(());
    }
    bail!("no probe pod is ready")
}

/// The probe's Service and then the API's, with one command, as starting it costs more than both requests.
pub(super) async fn reaches_service(target: &Target, waited: Duration) -> Result<()> {
    let ask = || async {
        let service =
            target.goal.api.get(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}/services/{PROBE_APP}")).await?;
        anyhow::Ok(text_at(&service, "/spec/clusterIP").to_owned())
    };
    let address = target.goal.probe_pods.service_address.get_or_try_init(ask).await?;
    let api = format!("{}:443", target.goal.cluster().network.api_service_address());
    let urls = [format!("http://{address}/"), format!("http://{api}/")];
    match wget(target, &urls, waited).await? {
        (page, Some(complaint)) if page.is_empty() => bail!("{}: {complaint}", urls[0]),
        // The pod has no TLS, and an API server's refusal of plain HTTP shows that it was reached.
        (_, Some(complaint)) if !complaint.contains("400 Bad Request") => {
            bail!("the API's Service default/kubernetes at {api}: {complaint}")
        }
        _ => Ok(()),
    }
}

pub(super) async fn resolves_service(target: &Target, waited: Duration) -> Result<()> {
    let url = format!("http://{PROBE_APP}.{PROBE_NAMESPACE}.svc.{}./", target.goal.cluster().network.domain);
    fetch(target, &url, waited).await.map(drop)
}

pub(super) async fn has_log(target: &Target, waited: Duration) -> Result<()> {
    let pod = ready_pod(target, &target.host()?.name, waited).await?;
    let name = text_at(&pod, "/metadata/name");
    let log = target.goal.api.text(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}/pods/{name}/log")).await?;
    ensure!(log.contains(name), "the log of {PROBE_NAMESPACE}/{name} lacks the line that the pod wrote");
    Ok(())
}

/// The node's pod as the API has it now.
async fn current_pod(target: &Target, node: &str) -> Result<Value> {
    let query = format!("labelSelector=app%3D{PROBE_APP}&fieldSelector=spec.nodeName%3D{node}");
    let pods = target.goal.api.get(&format!("/api/v1/namespaces/{PROBE_NAMESPACE}/pods?{query}")).await?;
    let pod = items(&pods, "/items").iter().find(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let mut ready = lock(&target.goal.probe_pods.ready);
    ready.remove(node);
    if let Some(pod) = pod.filter(|pod| readiness::holds(pod, "Ready")) {
        let container = json!({"containerID": pod["status"]["containerStatuses"][0]["containerID"]});
        let status = json!({"podIP": pod["status"]["podIP"], "containerStatuses": [container]});
        ready.insert(node.to_owned(), json!({"metadata": {"name": pod["metadata"]["name"]}, "status": status}));
    }
    pod.cloned().with_context(|| format!("{node} has no pod of {PROBE_NAMESPACE}/{PROBE_APP} yet"))
}

/// After a look has failed the API is asked again, as the pod may have been replaced.
async fn ready_pod(target: &Target, node: &str, waited: Duration) -> Result<Value> {
    let known = || lock(&target.goal.probe_pods.ready).get(node).cloned();
    if let Some(pod) = known().filter(|_| waited < FIRST_LOOK) {
        return Ok(pod);
    }
    current_pod(target, node).await?;
    known().with_context(|| format!("the pod of {PROBE_NAMESPACE}/{PROBE_APP} on {node} is not ready"))
}

async fn fetch(target: &Target, url: &str, waited: Duration) -> Result<Vec<u8>> {
    match wget(target, &[url.to_owned()], waited).await? {
        (page, None) => Ok(page),
        (_, Some(complaint)) => bail!("{url}: {complaint}"),
    }
}

/// What came from the URLs up to the first that failed, and why that one failed.
async fn wget(target: &Target, urls: &[String], waited: Duration) -> Result<(Vec<u8>, Option<String>)> {
    // A first packet is often lost while a Service is being set up, and asking again is quicker than waiting.
    let seconds = if waited < Duration::from_secs(3) { "1" } else { "4" };
    let pod = ready_pod(target, &target.host()?.name, waited).await?;
    let mut command = vec!["timeout", seconds, "wget", "-q", "-O", "-"];
    command.extend(urls.iter().map(String::as_str));
    let output = exec_in_pod(&*target.remote()?, &pod, &command).await?;
    let complaint = match output.stderr.trim() {
        _ if output.status == 0 => None,
        "" | "Terminated" => Some(format!("no answer within {seconds} s")),
        said => Some(said.to_owned()),
    };
    Ok((output.stdout, complaint))
}
