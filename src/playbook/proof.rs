//! What a step can wait for.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    EtcdMember,
    /// The member knows exactly the inventory's members.
    EtcdMembership,
    /// Some API server answers.
    Api,
    ApiServer,
    ControllerManager,
    Scheduler,
    Balancer,
    /// The host reaches the API through the endpoint, with its client certificate.
    Endpoint,
    Kubelet,
    KubeProxy,
    NodeReady,
    ClusterDns,
    ProbePod,
    PodToPod,
    ServiceAddress,
    PodDns,
    KubeletLogs,
    Nfs,
    /// Exactly one balancer holds it.
    VirtualAddress,
    CatalogSources,
}

impl Proof {
    /// Completes "waiting for".
    pub fn subject(self) -> &'static str {
        match self {
            Self::EtcdMember => "the etcd member to be healthy",
            Self::EtcdMembership => "etcd's members to be the inventory's",
            Self::Api => "the API to answer",
            Self::ApiServer => "the API server to be ready",
            Self::ControllerManager => "the controller manager to be healthy",
            Self::Scheduler => "the scheduler to be healthy",
            Self::Balancer => "the balancer to listen",
            Self::Endpoint => "the API endpoint to answer",
            Self::Kubelet => "the kubelet to be healthy",
            Self::KubeProxy => "kube-proxy to run",
            Self::NodeReady => "the node to be Ready",
            Self::ClusterDns => "cluster DNS to be ready",
            Self::ProbePod => "the probe pod to run",
            Self::PodToPod => "a pod to reach one on another node",
            Self::ServiceAddress => "a pod to reach a Service",
            Self::PodDns => "a pod to resolve a Service's name",
            Self::KubeletLogs => "the kubelet to serve a pod's log",
            Self::Nfs => "the NFS server to listen",
            Self::VirtualAddress => "one balancer to hold the virtual address",
            Self::CatalogSources => "the catalog sources to be READY",
        }
    }
}
