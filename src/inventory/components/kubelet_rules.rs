//! Kubelet fields that are well formed, and yet would stop the kubelet or do nothing.

use super::review::Review;
use super::table::Table;
use super::units;
use crate::cluster::Cluster;

const GATED: [(&str, &str); 12] = [
    ("crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax"),
    ("enableSystemLogQuery", "NodeLogQuery"),
    ("imageMaximumGCAge", "ImageMaximumGCAge"),
    ("imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages"),
    ("logging.options", "LoggingAlphaOptions"),
    ("memorySwap.swapBehavior", "NodeSwap"),
    ("memoryThrottlingFactor", "MemoryQoS"),
    ("preloadedImagesVerificationAllowlist", "KubeletEnsureSecretPulledImages"),
    ("qosReserved", "QOSReserved"),
    ("shutdownGracePeriod", "GracefulNodeShutdown"),
    ("shutdownGracePeriodByPodPriority", "GracefulNodeShutdownBasedOnPodPriority"),
    ("tracing", "KubeletTracing"),
];

pub fn check(review: &mut Review, table: &Table, cluster: &Cluster) {
    for (name, gate) in GATED {
        review.needs_gate(name, gate, table);
    }
    if review.seconds("cpuCFSQuotaPeriod").is_some_and(|period| (period - 0.1).abs() > 1e-9) {
        review.needs_gate("cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", table);
    }
    if review.text("memoryReservationPolicy") == "TieredReservation" {
        review.needs_gate("memoryReservationPolicy", "MemoryQoS", table);
    }
    review.hidden_metrics("showHiddenMetricsForVersion", table);
    let names @ [query, handler] = ["enableSystemLogQuery", "enableSystemLogHandler"];
    if review.is_on(query) && review.get(handler) == false {
        review.conflict(&names, &format!("{query} needs {handler}"), "Remove one.");
    }
    let ids = "userNamespaces.idsPerPod";
    if review.get(ids).as_i64().is_some_and(|ids| ids < 65536 || ids % 65536 != 0) {
        review.conflict(&[ids], "it must be a multiple of 65536", "Write 65536, 131072 or so on.");
    }
    set_by_the_installer(review, cluster);
    images(review);
    eviction(review);
    shutdown(review);
    reservations(review);
    resource_managers(review);
}

fn set_by_the_installer(review: &mut Review, cluster: &Cluster) {
    if review.is_on("podCIDR") {
        let fix = "Set `network.pods` and `network.node_prefix`.";
        review.no_effect("podCIDR", "a kubelet in a cluster takes its range from its Node", fix);
    }
    if review.has("registerWithTaints") {
        review.no_effect("registerWithTaints", "it is read only when a node first joins", "Use `hosts.taints`.");
    }
    if review.is_on("serverTLSBootstrap") {
        let why = "the installer issues the kubelet's serving certificate from the cluster's CA";
        review.no_effect("serverTLSBootstrap", why, "Remove it.");
    }
    if review.text("memorySwap.swapBehavior") == "LimitedSwap" && review.get("failSwapOn") != false {
        review.no_effect("memorySwap.swapBehavior", "the installer turns swap off", "Add `failSwapOn = false`.");
    }
    if review.has("cgroupDriver") && review.text("cgroupDriver") != "systemd" {
        review.conflict(&["cgroupDriver"], "containerd is set up for the systemd driver", "Remove it.");
    }
    if review.has("clusterDomain") && review.text("clusterDomain").trim_end_matches('.') != cluster.network.domain {
        let complaint = format!("the cluster's DNS serves {}", cluster.network.domain);
        review.conflict(&["clusterDomain"], &complaint, "Set `network.domain` instead.");
    }
    if review.is_on("runOnce") {
        review.conflict(&["runOnce"], "the kubelet no longer has that mode", "Remove it.");
    }
}

fn images(review: &mut Review) {
    let names @ [low, high] = ["imageGCLowThresholdPercent", "imageGCHighThresholdPercent"];
    let (least, most) = (review.get(low).as_i64().unwrap_or(80), review.get(high).as_i64().unwrap_or(85));
    if least >= most {
        let complaint = format!("{low} ({least}) must be less than {high} ({most})");
        review.conflict(&names, &complaint, "Set both. Their defaults are 80 and 85.");
    }
    let names @ [maximum, minimum] = ["imageMaximumGCAge", "imageMinimumGCAge"];
    let least = review.seconds(minimum).filter(|age| *age > 0.0).unwrap_or(120.0);
    if review.seconds(maximum).is_some_and(|age| age > 0.0 && age <= least) {
        review.conflict(&names, &format!("{maximum} must be more than {minimum} ({least}s)"), "Change one of them.");
    }
    let names @ [parallel, serial] = ["maxParallelImagePulls", "serializeImagePulls"];
    if review.is_on(serial) && review.get(parallel).as_i64().is_some_and(|pulls| pulls > 1) {
        review.conflict(&names, &format!("{serial} allows one pull at a time, and {parallel} more"), "Remove one.");
    }
}

fn eviction(review: &mut Review) {
    for table in ["evictionHard", "evictionSoft"] {
        for name in review.keys(table).map(|signal| format!("{table}.{signal}")) {
            if units::quantity(review.text(&name)) == Some(0.0) {
                review.conflict(&[&name], "a threshold must be more than 0", "Write \"0%\" to turn it off.");
            }
        }
    }
    for name in review.keys("evictionMinimumReclaim").map(|signal| format!("evictionMinimumReclaim.{signal}")) {
        if units::percent(review.text(&name)) == Some(0.0) {
            review.conflict(&[&name], "a percentage must be more than 0 here", "Remove it.");
        }
    }
    for signal in review.keys("evictionSoft").chain(review.keys("evictionSoftGracePeriod")) {
        let (threshold, period) = (format!("evictionSoft.{signal}"), format!("evictionSoftGracePeriod.{signal}"));
        if !review.has(&threshold) {
            let fix = format!("Add `evictionSoft.\"{signal}\"`, or remove it.");
            review.no_effect(&period, "that signal has no soft threshold", &fix);
        } else if !review.has(&period) && !matches!(review.text(&threshold), "0%" | "100%") {
            let fix = format!("Add one, such as `evictionSoftGracePeriod.\"{signal}\" = \"90s\"`.");
            review.conflict(&[&threshold], "a soft threshold needs a grace period", &fix);
        }
    }
}

fn shutdown(review: &mut Review) {
    let names @ [critical, whole] = ["shutdownGracePeriodCriticalPods", "shutdownGracePeriod"];
    if review.seconds(critical).unwrap_or(0.0) > review.seconds(whole).unwrap_or(0.0) {
        review.conflict(&names, &format!("{critical} is a part of {whole}"), &format!("Make `{whole}` the longer."));
    }
    let by_priority = "shutdownGracePeriodByPodPriority";
    if review.is_on(by_priority) && review.is_on(whole) {
        review.conflict(&[by_priority, whole], &format!("{by_priority} and {whole} exclude each other"), "Remove one.");
    }
}

fn reservations(review: &mut Review) {
    const ENFORCE: &str = "enforceNodeAllocatable";
    let enforced: Vec<&str> = match review.get(ENFORCE).as_array() {
        Some(items) => items.iter().filter_map(|item| item.as_str()).collect(),
        None => vec!["pods"],
    };
    if (1..enforced.len()).any(|index| enforced[..index].contains(&enforced[index])) {
        review.conflict(&[ENFORCE], "it holds an item twice", "Remove the second.");
    }
    if enforced.contains(&"none") && enforced.len() > 1 {
        review.conflict(&[ENFORCE], "`none` must stand alone", "Remove it, or the others.");
    }
    if review.get("cgroupsPerQOS") == false && enforced.iter().any(|item| *item != "none") {
        let fix = format!("Add `{ENFORCE} = []`, or remove `cgroupsPerQOS`.");
        review.conflict(&["cgroupsPerQOS", ENFORCE], &format!("{ENFORCE} needs cgroupsPerQOS"), &fix);
    }
    for (kind, cgroup) in [("system-reserved", "systemReservedCgroup"), ("kube-reserved", "kubeReservedCgroup")] {
        if enforced.iter().any(|item| item.starts_with(kind)) && !review.is_on(cgroup) {
            let fix = format!("Add `{cgroup}`, or take `{kind}` out.");
            review.conflict(&[ENFORCE], &format!("`{kind}` needs a cgroup to be enforced on"), &fix);
        }
        if review.is_on("reservedSystemCPUs") && review.is_on(cgroup) {
            let complaint = format!("reservedSystemCPUs and {cgroup} exclude each other");
            review.conflict(&["reservedSystemCPUs", cgroup], &complaint, "Remove one.");
        }
    }
    if review.is_on("systemCgroups") && !review.is_on("cgroupRoot") {
        review.conflict(&["systemCgroups"], "it needs cgroupRoot", "Add `cgroupRoot = \"/\"`, or remove it.");
    }
}

fn resource_managers(review: &mut Review) {
    let is_static = review.text("cpuManagerPolicy") == "static";
    let reserves = |name: &&str| units::quantity(review.text(name)).is_some_and(|cpus| cpus > 0.0);
    let reserves_cpu = ["systemReserved.cpu", "kubeReserved.cpu"].iter().any(reserves);
    if is_static && !review.is_on("reservedSystemCPUs") && !reserves_cpu {
        let fix = "Add `reservedSystemCPUs`, `systemReserved.cpu` or `kubeReserved.cpu`.";
        review.conflict(&["cpuManagerPolicy"], "the static policy needs CPU that is reserved for the system", fix);
    }
    if !is_static && review.is_on("cpuManagerPolicyOptions") {
        let fix = "Add `cpuManagerPolicy = \"static\"`, or remove the options.";
        review.conflict(&["cpuManagerPolicyOptions", "cpuManagerPolicy"], "only the static policy has options", fix);
    }
    if review.text("memoryManagerPolicy") == "Static" && !review.is_on("reservedMemory") {
        let fix = "Add `reservedMemory`, with what each NUMA node reserves.";
        let complaint = "the static policy needs memory that is reserved for the system";
        review.conflict(&["memoryManagerPolicy"], complaint, fix);
    }
}
