//! Settings of the components, from the inventory's text to the finding.

use super::*;
use crate::cluster::{Kubernetes, Releases};
use crate::inventory::tests::{MASTER, assert_starts, described, load_files, mistakes};

/// Without the rules, which keep users from what the installer itself sets.
pub fn misnamed_or_mistyped(mut kubernetes: Kubernetes) -> Vec<Finding> {
    let table = Table::nearest(Releases::built_in().of(&kubernetes.version.parse().unwrap()).unwrap());
    let mut problems = Problems::default();
    Walk::new(table, Component::Kubelet, &mut problems).configuration(&mut kubernetes.kubelet, "kubelet");
    Walk::new(table, Component::KubeProxy, &mut problems).configuration(&mut kubernetes.kube_proxy, "kube_proxy");
    for component in Component::ALL {
        component.flags(&kubernetes).map(|flags| Walk::new(table, component, &mut problems).flags(flags, "flags"));
    }
    problems.findings
}

/// Each line is a setting below `kubernetes.KEY`, then `=>`, then parts of its one finding with `…` between them.
#[track_caller]
fn refuses(key: &str, cases: &str) {
    let mut wrong = Vec::new();
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let (setting, expected) = case.split_once(" => ").unwrap();
        let found = mistakes(&format!("kubernetes.{key} = {{ {setting} }}\nkubernetes.version = '1.34'\n{MASTER}"));
        let says = |found: &String| found.starts_with("1: ") && expected.split(" … ").all(|part| found.contains(part));
        if found.len() != 1 || !says(&found[0]) {
            wrong.push(format!("{case}\n{found:#?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_release_has_a_table() {
    for (table, release) in Table::all().zip(Releases::built_in().kubernetes.values()) {
        assert_eq!((table.minor, table.etcd), (release.minor(), Minor::of(&release.etcd)));
        assert!(table.gates.len() > 100 && Component::ALL.iter().all(|it| table.fields(*it).len() > 20));
    }
}

#[test]
fn an_unknown_field_gets_the_name_that_was_meant() {
    refuses(
        "kubelet",
        r#"
        maxPod = 60 => kubelet has no field `maxPod` in Kubernetes 1.34 | Did you mean `maxPods`?
        max-pods = 60 => Did you mean `maxPods`?
        MaxPods = 60 => Did you mean `maxPods`?
        image-gc-high-threshold = 90 => Did you mean `imageGCHighThresholdPercent`?
        node-labels = 'a=b' => Use `hosts.labels`.
        conntrack.min = 1 => kube-proxy has it: write `kubernetes.kube_proxy.conntrack`.
        mode = 'ipvs' => write `kubernetes.kube_proxy.mode`
        swapBehavior = 'NoSwap' => write `kubernetes.kubelet.memorySwap.swapBehavior`
        authentication.webhook.cacheTtl = '1m' => no field `authentication.webhook.cacheTtl` … `cacheTTL`?
        systemReserved.mem = '1Gi' => memory
        evictionHard.memory.available = '1Gi' => needs quotes: `"memory.available" =
        evictionHard.'memory.free' = '1Gi' => memory.available
        reservedMemory = [{ numa = 0 }] => Did you mean `numaNode`?
        featureGates.NodeLogQuerry = true => no feature gate `NodeLogQuerry` | Did you mean `NodeLogQuery`?
        featureGates.NodeSwap = false => `NodeSwap` is locked to true in Kubernetes 1.34
        colour = 1 => Remove it, or find the name
        "#,
    );
    refuses(
        "kube_proxy",
        "maxPods = 1 => kubelet has it: write `kubernetes.kubelet.maxPods`.
         strictARP = true => write `kubernetes.kube_proxy.ipvs.strictARP`",
    );
}

#[test]
fn a_value_must_have_its_fields_type() {
    refuses(
        "kubelet",
        "systemReserved.memory = '256MB' => `kubernetes.kubelet.systemReserved.memory` is `256MB` … mean `256Mi`?
         kubeReserved.memory = '256m' => Did you mean `256Mi`?
         kubeReserved.memory = 256 => a size such as 512Mi
         kubeReserved.cpu = '-1' => a quantity such as
         containerLogMaxSize = '1 gb' => Did you mean `1Gi`?
         maxPods = '60' => is text, but must be a whole number … without quotes
         maxPods = 0 => from 1 to 2147483647
         maxPods = 60.5 => a whole number
         maxPods = 3000000000 => from 1 to 2147483647
         maxPods = [1] => must be a whole number
         imageGCHighThresholdPercent = '90%' => Did you mean `90`?
         failSwapOn = 'no' => Did you mean `false`?
         syncFrequency = 60 => Did you mean `60s`?
         imageMaximumGCAge = '7d' => Did you mean `168h`?
         containerLogMonitorInterval = '1s' => at least 3s
         evictionHard.'nodefs.available' = '110%' => a percentage
         evictionHard.'nodefs.available' = '10 %' => Did you mean `10%`?
         evictionHard = 'memory.available<1Gi' => must be a table
         cpuManagerPolicy = 'Static' => Did you mean `static`?
         clusterDNS = '192.0.2.1' => must be a list
         clusterDNS = ['dns'] => an IP address
         tlsCipherSuites = ['TLS_AES_128_GCM_SHA255'] => Did you mean `TLS_AES_128_GCM_SHA256`?
         reservedSystemCPUs = '3-1' => a list of CPUs
         featureGates.NodeLogQuery = 'true' => without quotes",
    );
    refuses("kube_proxy", "mode = 'nft' => nftables\nmetricsBindAddress = ':10249' => an address and port");
}

#[test]
fn fields_that_would_stop_the_component_or_do_nothing_are_refused() {
    refuses(
        "kubelet",
        "iptablesDropBit = 1 => has no effect: kubelet ignores it
         podCIDR = '10.0.0.0/24' => has no effect … `network.pods`
         registerWithTaints = [] => Use `hosts.taints`.
         serverTLSBootstrap = true => has no effect
         cgroupDriver = 'cgroupfs' => systemd driver
         clusterDomain = 'other.local' => `network.domain`
         memorySwap.swapBehavior = 'LimitedSwap' => Add `failSwapOn = false`.
         imageGCHighThresholdPercent = 80 => imageGCLowThresholdPercent (80) must be less than
         imageMaximumGCAge = '1m' => must be more than imageMinimumGCAge (120s)
         serializeImagePulls = true, maxParallelImagePulls = 2 => one pull at a time
         evictionHard.'memory.available' = '0' => more than 0
         evictionSoft.'memory.available' = '1Gi' => needs a grace period
         evictionSoftGracePeriod.'memory.available' = '1m' => no soft threshold
         shutdownGracePeriodCriticalPods = '10s' => is a part of shutdownGracePeriod
         enforceNodeAllocatable = ['pods', 'kube-reserved'] => Add `kubeReservedCgroup`
         enforceNodeAllocatable = ['pods', 'none'] => must stand alone
         enforceNodeAllocatable = ['pods', 'pods'] => twice
         userNamespaces.idsPerPod = 5 => a multiple of 65536
         showHiddenMetricsForVersion = '1.30' => only the version before it … 1.33
         featureGates.NodeLogQuery = true, enableSystemLogQuery = true, enableSystemLogHandler = false => Remove one.
         cgroupsPerQOS = false => Add `enforceNodeAllocatable = []`
         systemCgroups = '/system.slice' => needs cgroupRoot
         cpuManagerPolicy = 'static' => Add `reservedSystemCPUs`
         cpuManagerPolicyOptions.full-pcpus-only = true => only the static policy
         memoryManagerPolicy = 'Static' => Add `reservedMemory`
         cpuCFSQuotaPeriod = '10ms' => Add `featureGates.CustomCPUCFSQuotaPeriod = true`
         enableSystemLogQuery = true => the feature gate NodeLogQuery is off",
    );
    refuses(
        "kube_proxy",
        "ipvs.strictARP = true => has no effect: kube-proxy runs in nftables mode
         mode = 'ipvs', iptables.syncPeriod = '1m' => runs in ipvs mode
         nftables.minSyncPeriod = '1m' => must not be more than syncPeriod (30s)
         hostnameOverride = 'a' => own name
         portRange = '1-2' => has no effect
         detectLocalMode = 'BridgeInterface' => Add `detectLocal.bridgeInterface`.
         nodePortAddresses = ['primary', '10.0.0.0/8'] => must stand alone",
    );
}

#[test]
fn flags_are_held_to_their_component() {
    refuses(
        "api_server_flags",
        "audit-log-max-age = 1 => kube-apiserver has no flag `audit-log-max-age` … Did you mean `audit-log-maxage`?
         terminated-pod-gc-threshold = 1 => write `kubernetes.controller_manager_flags.terminated-pod-gc-threshold`
         insecure-port = 0 => has no flag `insecure-port`
         event-ttl = 2 => Did you mean `2s`?
         profiling = 'no' => Did you mean `false`?
         service-node-port-range = '30000:32767' => a range of ports
         enable-admission-plugins = 'NodeRestriction,AlwaysPullImage' => holds `AlwaysPullImage` … `AlwaysPullImages`?
         disable-admission-plugins = 'NodeRestriction' => is enabled too
         feature-gates = 'NodeLogQuery' => sets no feature gate
         feature-gates = 'NodeLogQuery=true,TTLAfterFinished=true' => no feature gate `TTLAfterFinished`
         secure-port = 6443 => Set `api.port` instead.
         authorization-config = '/a' => together with `authorization-mode`
         oidc-client-id = 'a' => needs both
         help = true => would exit at once",
    );
    refuses(
        "controller_manager_flags",
        "controllers = '*,-tokencleanr' => Did you mean `-tokencleaner`?
         node-cidr-mask-size = 24 => `network.node_prefix`
         node-sync-period = '1s' => has no effect",
    );
    refuses("scheduler_flags", "config = '/a', kube-api-qps = 9 => has no effect");
    refuses(
        "etcd_flags",
        "quota-backend-bytes = '8GB' => Did you mean `8589934592`?
         heartbeat-interval = 500 => election-timeout (1000) must be at least five times
         listen-metrics-urls = 'http://me:hunter2@a' => holds a value, which etcd cannot use
         initial-cluster-state = 'new' => the installer names the members
         config-file = '/a' => would ignore every flag
         force-new-cluster = true => `installer restore`
         v = 2 => has no effect",
    );
}

#[test]
fn each_version_has_names_of_its_own() {
    let flag = "kubernetes.api_server_flags.coordinated-leadership-retry-period = '2s'";
    let field = "kubernetes.kubelet = { streamingConnectionIdleTimeout = '5m', featureGates.NodeSwap = false }";
    let on = |version: &str, setting: &str| mistakes(&format!("kubernetes.version = '{version}'\n{setting}\n{MASTER}"));
    assert_starts(&[on("1.34", flag), on("1.33", field)].concat(), &[]);
    assert!(on("1.33", flag)[0].contains("| Kubernetes 1.34"), "{:?}", on("1.33", flag));
    assert_eq!(on("1.34", field).len(), 2);
}

#[test]
fn settings_that_work_are_taken() {
    let text = r#"
        [kubernetes]
        api_server_flags = { apiserver-count = 3, feature-gates = "kube:NodeLogQuery=true, NodeSwap=true", v = 2, secure-port = 8443, disable-admission-plugins = "", goaway-chance = 0.001 }
        controller_manager_flags = { controllers = "*,bootstrapsigner,-ttl-controller", bind-address = "0.0.0.0" }
        etcd_flags = { auto-compaction-retention = 8, heartbeat-interval = 250, election-timeout = 5000, listen-metrics-urls = "http://0.0.0.0:2381" }
        kube_proxy = { mode = "ipvs", ipvs.strictARP = true, iptables.masqueradeAll = true, metricsBindAddress = "0.0.0.0" }
        [kubernetes.kubelet]
        kind = "KubeletConfiguration"
        cpuManagerPolicy = "static"
        cpuManagerPolicyOptions.full-pcpus-only = true
        systemReserved = { cpu = 0.5, memory = "1.5G", pid = 1000 }
        evictionHard = { "nodefs.available" = "0%", "nodefs.inodesFree" = 500 }
        evictionSoft."memory.available" = "7.5%"
        evictionSoftGracePeriod."memory.available" = "1m30s"
        evictionMinimumReclaim."memory.available" = "0Mi"
        shutdownGracePeriod = "0s"
        resolvConf = ""
        enableSystemLogQuery = true
        featureGates.NodeLogQuery = true
    "#;
    let cluster = load_files(&[("a.toml", &format!("{text}{MASTER}"))], |_, _| ()).unwrap().cluster;
    // The kubelet would not start on a number there.
    let reserved = serde_json::json!({"cpu": "0.5", "memory": "1.5G", "pid": "1000"});
    assert_eq!(cluster.kubernetes.kubelet["systemReserved"], reserved);
}

#[test]
fn a_mistake_is_reported_where_it_was_written() {
    let text = "[kubernetes.kubelet]\nimageGCHighThresholdPercent = 70\nimageGCLowThresholdPercent = 60\n\
                [[hosts]]\nname = 'm'\nroles = ['master']\nkubelet.imageGCLowThresholdPercent = 75\n\
                [[hosts]]\nname = 'n'\nroles = ['node']\n[hosts.kubelet]\nmaxPod = 1";
    let expected =
        ["7: `hosts.kubelet.imageGCLowThresholdPercent` cannot be used", "12: kubelet has no field `maxPod`"];
    assert_starts(&mistakes(text), &expected);

    let files = [("a.toml", MASTER), ("s.toml", "\n[kubernetes.kubelet]\nmaxPod = 1")];
    let found =
        load_files(&files, |source, directory| source.settings = vec![directory.join("s.toml")]).err().unwrap().0;
    assert!(found[0].location.as_ref().unwrap().to_string().ends_with("s.toml:3"), "{found:?}");

    let kubespray =
        "[kube_control_plane]\nm\n[etcd]\nm\n[kube_node]\nm\n[all:vars]\nkubelet_config_extra_args={'maxPod': 1}";
    let found = load_files(&[("hosts", kubespray)], |_, _| ()).err().unwrap().0;
    assert_starts(&described(&found), &["8: kubelet has no field `maxPod`"]);
}

#[test]
fn without_a_version_a_setting_of_an_older_one_waits_for_the_hosts_to_be_read() {
    let inventory = format!("kubernetes.etcd_flags.enable-v2 = false\n{MASTER}");
    let mut loaded = load_files(&[("site.toml", &inventory)], |_, _| ()).unwrap();
    assert!(described(&loaded.findings)[0].contains("If this one runs 1.35"), "{:?}", loaded.findings);
    assert!(described(&fit_their_version(&mut loaded.cluster).unwrap_err().0)[0].starts_with("1: etcd has no flag"));
    loaded.cluster.kubernetes.version = "1.34.3".to_owned();
    fit_their_version(&mut loaded.cluster).unwrap();
}
