//! The programs whose settings an inventory can give.

use crate::cluster::{Flags, Kubernetes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Kubelet,
    KubeProxy,
    ApiServer,
    ControllerManager,
    Scheduler,
    Etcd,
}

impl Component {
    pub const ALL: [Self; 6] =
        [Self::Kubelet, Self::KubeProxy, Self::ApiServer, Self::ControllerManager, Self::Scheduler, Self::Etcd];

    pub fn program(self) -> &'static str {
        match self {
            Self::Kubelet => "kubelet",
            Self::KubeProxy => "kube-proxy",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Etcd => "etcd",
        }
    }

    /// The inventory's key for it.
    pub fn setting(self) -> &'static str {
        match self {
            Self::Kubelet => "kubernetes.kubelet",
            Self::KubeProxy => "kubernetes.kube_proxy",
            Self::ApiServer => "kubernetes.api_server_flags",
            Self::ControllerManager => "kubernetes.controller_manager_flags",
            Self::Scheduler => "kubernetes.scheduler_flags",
            Self::Etcd => "kubernetes.etcd_flags",
        }
    }

    pub fn takes_flags(self) -> bool {
        !matches!(self, Self::Kubelet | Self::KubeProxy)
    }

    pub fn flags(self, kubernetes: &Kubernetes) -> Option<&Flags> {
        match self {
            Self::Kubelet | Self::KubeProxy => None,
            Self::ApiServer => Some(&kubernetes.api_server_flags),
            Self::ControllerManager => Some(&kubernetes.controller_manager_flags),
            Self::Scheduler => Some(&kubernetes.scheduler_flags),
            Self::Etcd => Some(&kubernetes.etcd_flags),
        }
    }
}
