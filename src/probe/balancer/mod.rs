//! The user's own balancer: which masters it leads to, and whether TLS passes through it untouched.

mod endpoint;
mod rehearsal;
mod relay;
mod seen;
mod tls;

pub use endpoint::wrong_host;
pub use rehearsal::Options;
pub use seen::{Backend, Balancer};

use super::Evidence;
use crate::cluster::Cluster;
use crate::host::Fleet;
use endpoint::Endpoint;

/// Whether the API's name leads to a balancer that the installer does not manage.
pub fn is_outside(cluster: &Cluster, evidence: &Evidence) -> bool {
    let (Some(name), true) = (&cluster.api.name, cluster.balancers().is_empty()) else { return false };
    let masters = cluster.masters();
    let direct = |address| {
        matches!(masters[..], [only] if evidence.owns(only, address)) && cluster.master_port() == cluster.api.port
    };
    let mut answers = evidence.hosts.keys().flat_map(|host| evidence.resolve(host, name));
    answers.any(|address| !direct(address) && wrong_host(cluster, evidence, address).is_none())
}

pub(super) async fn probe(cluster: &Cluster, fleet: &Fleet, evidence: &mut Evidence, options: &Options) {
    let Some(name) = cluster.api.name.as_deref().filter(|_| is_outside(cluster, evidence)) else { return };
    let endpoint = Endpoint { cluster, fleet, name };
    // A stand-in beside real API servers would be handed real clients.
    if evidence.read(cluster.masters()).iter().any(|(_, facts)| facts.has_own_unit("kube-apiserver")) {
        endpoint.dial_from(&cluster.nodes(), evidence).await;
        evidence.balancer = Some(endpoint.sample(evidence).await);
    } else {
        rehearsal::rehearse(&endpoint, evidence, options).await;
    }
}
