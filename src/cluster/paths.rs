//! Where things live on the hosts. Kubernetes' paths follow kubeadm's.

/// The [`Record`](super::record::Record). A host that has it is ours.
pub const RECORD: &str = "/etc/installer/cluster.json";
/// The [`EtcdRecord`](super::record::EtcdRecord), on the masters and the members.
pub const ETCD_RECORD: &str = "/etc/installer/etcd.json";
/// Digests of pushed files and of each service's inputs.
pub const STATE_DIR: &str = "/var/lib/installer";
/// On a node: when the latest restore began. Its services restart when this changes.
pub const RESTORED: &str = "/var/lib/installer/restored";
pub const SNAPSHOT_DIR: &str = "/var/lib/etcd-snapshots";
/// The operator's lock and the lock of running steps.
pub const RUN_DIR: &str = "/run/installer";
pub const AUDIT_LOG: &str = "/var/log/kubernetes/audit.log";
pub const BIN_DIR: &str = "/usr/local/bin";
pub const CNI_BIN_DIR: &str = "/opt/cni/bin";
pub const PKI_DIR: &str = "/etc/kubernetes/pki";
/// On the masters, once a key has been rotated or the cluster restored.
pub const KEYRING_FILE: &str = "/etc/kubernetes/pki/keyring.json";
/// On a master: its mtime is the time of the newest scheduled backup.
pub const LAST_BACKUP: &str = "/var/lib/installer/last-backup";
/// On a master: a digest of the settings with which a backup has been seen to work.
pub const BACKUPS_TRIED: &str = "/var/lib/installer/backups-tried";
pub const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
pub const ETCD_DATA_DIR: &str = "/var/lib/etcd";
pub const HAPROXY_CONFIG: &str = "/etc/haproxy/haproxy.cfg";
/// A host has it once `network.firewall` has been on there.
pub const FIREWALL_MARK: &str = "/etc/installer/port-filter.firewall";

/// The systemd units that the installer manages.
pub const UNITS: &[&str] = &[
    "containerd",
    "etcd",
    "etcd-guard",
    "haproxy",
    "keepalived",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
    "local-balancer",
    "pod-network",
    "pod-network-guard",
    "port-filter",
];

/// The namespace and the `app` label of the DaemonSet that keeps a busybox pod on every node.
pub const PROBE_NAMESPACE: &str = "kube-system";
pub const PROBE_APP: &str = "installer-probe";
/// The namespace of the short-lived pod that `verify` starts.
pub const VERIFY_NAMESPACE: &str = "installer-verify";
/// Transfers that are not complete, and image archives for as long as a run lasts.
pub const ARTIFACT_DIR: &str = "/var/lib/installer/artifacts";
