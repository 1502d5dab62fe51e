//! Every finding id. They are a public interface, and `docs/checks.md` explains each.

use std::fmt;

use serde::{Deserialize, Serialize};

/// When an id is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Within it, a fault with an earlier id tends to cause those with later ones.
    Preflight,
    /// Each is the name of its step, with a dot for the slash.
    Verify,
    Diagnosis,
    Inventory,
    Command,
}

macro_rules! ids {
    ($($stage:ident { $($variant:ident = $text:literal,)* })*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum Id {
            $($($variant,)*)*
            /// That of a site's own rule, or of a later release.
            Other(String),
        }

        impl Id {
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            pub fn as_str(&self) -> &str {
                match self {
                    $($(Self::$variant => $text,)*)*
                    Self::Other(text) => text,
                }
            }

            pub fn stage(&self) -> Option<Stage> {
                match self {
                    $($(Self::$variant)|* => Some(Stage::$stage),)*
                    Self::Other(_) => None,
                }
            }
        }
    };
}

ids! {
    Preflight {
        SshConnect = "ssh.connect",
        SshHostKey = "ssh.host-key",
        SshAuth = "ssh.auth",
        SshSudo = "ssh.sudo",
        HostForeignCluster = "host.foreign-cluster",
        HostLeftovers = "host.leftovers",
        NetAddress = "net.address",
        DnsWildcardSearchDomain = "dns.wildcard-search-domain",
        DnsResolverLoop = "dns.resolver-loop",
        DnsApiName = "dns.api-name",
        DnsAppsWildcard = "dns.apps-wildcard",
        DnsUnresolved = "dns.unresolved",
        DnsHostname = "dns.hostname",
        NetCidrOverlap = "net.cidr-overlap",
        NetPortInUse = "net.port-in-use",
        EtcdUnreachable = "etcd.unreachable",
        NetPortBlocked = "net.port-blocked",
        NetMtu = "net.mtu",
        LbEndpoint = "lb.endpoint",
        LbTlsTerminated = "lb.tls-terminated",
        LbBackendMissing = "lb.backend-missing",
        HostClockSkew = "host.clock-skew",
        PkiMismatch = "pki.mismatch",
        PkiExpiry = "pki.expiry",
        EtcdStaleData = "etcd.stale-data",
        EtcdUnhealthy = "etcd.unhealthy",
        EtcdTopology = "etcd.topology",
        EtcdSlowDisk = "etcd.slow-disk",
        HostOs = "host.os",
        HostKernel = "host.kernel",
        HostCgroups = "host.cgroups",
        HostNoexec = "host.noexec",
        HostSysctl = "host.sysctl",
        StorageNoNfsClient = "storage.no-nfs-client",
        HostMemory = "host.memory",
        HostDisk = "host.disk",
        HostSwap = "host.swap",
        HostProxy = "host.proxy",
        ArtifactUnavailable = "artifact.unavailable",
        PlacementNoNode = "placement.no-node",
        StorageNoVolume = "storage.no-volume",
    }
    Verify {
        VerifyNode = "verify.node",
        VerifyNewPod = "verify.new-pod",
        VerifyPodToPod = "verify.pod-to-pod",
        VerifyEgress = "verify.egress",
        VerifyOutsideDns = "verify.outside-dns",
        VerifyRouter = "verify.router",
        VerifyRegistryPush = "verify.registry-push",
        VerifyRegistryPull = "verify.registry-pull",
        VerifyConsole = "verify.console",
        VerifyVolumes = "verify.volumes",
    }
    Diagnosis {
        EtcdUnreachableFromPod = "etcd.unreachable-from-pod",
        EtcdClusterIdMismatch = "etcd.cluster-id-mismatch",
        PodOutOfMemory = "pod.out-of-memory",
        PodKilledByProbe = "pod.killed-by-probe",
        PodPanic = "pod.panic",
        PodExits = "pod.exits",
        PodNotReady = "pod.not-ready",
        PodNotCreated = "pod.not-created",
        PodImagePull = "pod.image-pull",
        PodUnschedulable = "pod.unschedulable",
        PodMount = "pod.mount",
        PodSandbox = "pod.sandbox",
        PodEvicted = "pod.evicted",
        OlmNoOperatorGroup = "olm.no-operator-group",
        OlmMultipleOperatorGroups = "olm.multiple-operator-groups",
        OlmMissingServiceAccount = "olm.missing-service-account",
        OlmInstallPlanTooLarge = "olm.install-plan-too-large",
        OlmResolutionFailed = "olm.resolution-failed",
        OlmCatalogUnhealthy = "olm.catalog-unhealthy",
        OlmStalled = "olm.stalled",
        ApiServiceUnavailable = "api.service-unavailable",
        PkiBadCertificate = "pki.bad-certificate",
        UnitFailed = "unit.failed",
        NodeNotReady = "node.not-ready",
        NodePressure = "node.pressure",
        ClusterDrift = "cluster.drift",
        StepRolledBack = "step.rolled-back",
        StepFailed = "step.failed",
    }
    Inventory {
        InventoryUnreadable = "inventory.unreadable",
        InventoryEncoding = "inventory.encoding",
        InventorySyntax = "inventory.syntax",
        InventoryVersion = "inventory.version",
        InventoryUnknownKey = "inventory.unknown-key",
        InventoryNoEffect = "inventory.no-effect",
        InventoryMissingKey = "inventory.missing-key",
        InventoryValue = "inventory.value",
        InventoryDuplicate = "inventory.duplicate",
        InventoryTopology = "inventory.topology",
        InventoryLimit = "inventory.limit",
        InventoryUnusedSettings = "inventory.unused-settings",
        InventoryMaskedSecret = "inventory.masked-secret",
        InventoryUsage = "inventory.usage",
        InventoryConflict = "inventory.conflict",
        InventoryCommentInValue = "inventory.comment-in-value",
        InventoryWrappedLine = "inventory.wrapped-line",
        InventoryEmptyRange = "inventory.empty-range",
        InventoryGroupAsHost = "inventory.group-as-host",
        InventorySkippedKey = "inventory.skipped-key",
        InventoryUnknownGroup = "inventory.unknown-group",
        InventoryOutsideOsev3 = "inventory.outside-osev3",
        InventoryUnknownVariable = "inventory.unknown-variable",
        InventoryUndefined = "inventory.undefined",
        InventoryJinja = "inventory.jinja",
        InventoryVault = "inventory.vault",
        InventoryRelease = "inventory.release",
        InventoryUnsupported = "inventory.unsupported",
        InventoryDefault = "inventory.default",
        InventoryIgnored = "inventory.ignored",
        InventoryIgnoredSecurity = "inventory.ignored-security",
        InventoryIgnoredData = "inventory.ignored-data",
        InventoryNeedsConsent = "inventory.needs-consent",
    }
    Command {
        UsagePhase = "usage.phase",
        UsageLimit = "usage.limit",
        CheckSkip = "check.skip",
        ExplainUnknownId = "explain.unknown-id",
        CatalogManifest = "catalog.manifest",
        PlaybookInvalid = "playbook.invalid",
        TemplateInvalid = "template.invalid",
        ClusterImmutable = "cluster.immutable",
        ClusterEdit = "cluster.edit",
        ClusterEditRefused = "cluster.edit-refused",
        UsageHost = "usage.host",
        HostAlive = "host.alive",
        HostHoldsData = "host.holds-data",
        HostLeftOut = "host.left-out",
        RestoreUnfinished = "restore.unfinished",
        RestoreSuperseded = "restore.superseded",
        ClusterVersion = "cluster.version",
        ClusterHostMissing = "cluster.host-missing",
        EtcdDataLost = "etcd.data-lost",
        EtcdQuorum = "etcd.quorum",
        NodeCordoned = "node.cordoned",
        PkiOwnCa = "pki.own-ca",
        BackupNeedsKey = "backup.needs-key",
        BackupUnusable = "backup.unusable",
        UsageName = "usage.name",
        KubeconfigBypassesRbac = "kubeconfig.bypasses-rbac",
        OperationDestroys = "operation.destroys",
        OperationNeedsConsent = "operation.needs-consent",
        PlanMissingDependency = "plan.missing-dependency",
        PlanLeftOut = "plan.left-out",
        LockHeld = "lock.held",
        LockLost = "lock.lost",
        LockFailed = "lock.failed",
        PkiUnread = "pki.unread",
        PkiLost = "pki.lost",
        StateVersion = "state.version",
        StateUnwritable = "state.unwritable",
        RulesInvalid = "rules.invalid",
        DiagnoseLeftOut = "diagnose.left-out",
        EvidenceRefused = "evidence.refused",
        EvidenceEmpty = "evidence.empty",
        EvidenceBinary = "evidence.binary",
        EvidenceUnreadable = "evidence.unreadable",
        BundleDestination = "bundle.destination",
        ArtifactAlwaysPulled = "artifact.always-pulled",
        LabNeedsRoot = "lab.needs-root",
        LabPrerequisite = "lab.prerequisite",
        LabName = "lab.name",
        LabAlreadyUp = "lab.already-up",
        LabNotUp = "lab.not-up",
        LabInventory = "lab.inventory",
        LabHost = "lab.host",
        LabDns = "lab.dns",
        LabImage = "lab.image",
        SecurityExemptNamespace = "security.exempt-namespace",
        SecuritySharedNamespace = "security.shared-namespace",
        SecurityHostName = "security.host-name",
        CatalogLeftOver = "catalog.left-over",
        OlmApprovalNeeded = "olm.approval-needed",
        OutputUnwritable = "output.unwritable",
        InstallerFailed = "installer.failed",
    }
}

impl Id {
    /// The part before the dot, such as `etcd`.
    pub fn topic(&self) -> &str {
        self.as_str().split('.').next().unwrap_or_default()
    }
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        Self::ALL.iter().find(|id| id.as_str() == text).cloned().unwrap_or(Self::Other(text))
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
impl PartialEq<&str> for Id {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == *text
    }
}
