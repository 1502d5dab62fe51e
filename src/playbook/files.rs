//! The files that a step can write.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`{ path, template }`, `{ content }` or `{ credential }` with a known name"
)]
pub enum FileSpec {
    Template {
        path: String,
        template: String,
        /// Such as `0o600`. A file that others cannot read is treated as secret.
        mode: Option<u32>,
    },
    Content {
        content: Content,
    },
    Credential {
        credential: CredentialName,
    },
}

/// Files that Rust computes, each with its own paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    Record,
    /// The CAs and keys that every master shares.
    Authority,
    /// Of a rotation: before its stage reaches any host, and once that is proven on all.
    Keyring,
    ProvenKeyring,
    ScheduledBackups,
    ClusterCa,
    EtcdCa,
    /// The unit of a control-plane component, with its flags.
    EtcdUnit,
    ApiServerUnit,
    ControllerManagerUnit,
    SchedulerUnit,
    Containerd,
    Kubelet,
    KubeProxy,
    PodNetwork,
    PortFilter,
    /// The API server's OpenID providers, and its certificate for the public name.
    Authentication,
    AuditWebhook,
    /// The configuration of the HAProxy on each node.
    LocalBalancer,
    Keepalived,
    NfsExports,
    /// How a node's runtime reaches the hosted registry.
    RegistryTrust,
    /// HAProxy's configuration, with every port that a node still connects to, and then with the inventory's alone.
    Haproxy,
    FinalHaproxy,
    /// When the latest restore began.
    Restored,
}

/// A certificate and key, with the kubeconfig that uses them where there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CredentialName {
    EtcdServer,
    EtcdPeer,
    EtcdHealthcheck,
    ApiServer,
    ApiServerEtcdClient,
    ApiServerKubeletClient,
    FrontProxyClient,
    ControllerManager,
    Scheduler,
    Admin,
    Kubelet,
    KubeletServer,
    KubeProxy,
}
