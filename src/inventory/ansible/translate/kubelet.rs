//! Each node's KubeletConfiguration, from kubelet flags, node groups' `edits` and kubespray's variables.

use serde_json::{Value, json};

use super::losses::Concern;
use super::members::{Flavour, Member};
use super::openshift::node_group;
use super::topics::KUBELET;
use super::values::{Found, Output, Reader, words};
use crate::cluster::Role;
use crate::finding::{Finding, Id};
use crate::inventory::ansible::data::Data;
use crate::inventory::draft::{child, excerpt};
use Shape::{Amounts, Gates, List, Number, Switch, Text};

/// OpenShift's own default. The kubelet's is 110.
const OPENSHIFT_MAX_PODS: u32 = 250;

#[derive(Clone, Copy)]
enum Shape {
    Number,
    Switch,
    Text,
    List,
    /// Such as `cpu=1,memory=1G`, with the sign between name and amount.
    Amounts(char),
    Gates,
}

/// The field, its shape, the kubelet's flag, and kubespray's variable.
const FIELDS: &[(&str, Shape, &str, &str)] = &[
    ("maxPods", Number, "max-pods", "kubelet_max_pods"),
    ("podsPerCore", Number, "pods-per-core", ""),
    ("podPidsLimit", Number, "pod-max-pids", "kubelet_pod_pids_limit"),
    ("kubeReserved", Amounts('='), "kube-reserved", ""),
    ("systemReserved", Amounts('='), "system-reserved", ""),
    ("evictionHard", Amounts('<'), "eviction-hard", "eviction_hard"),
    ("evictionSoft", Amounts('<'), "eviction-soft", ""),
    ("evictionSoftGracePeriod", Amounts('='), "eviction-soft-grace-period", ""),
    ("evictionMinimumReclaim", Amounts('='), "eviction-minimum-reclaim", ""),
    ("evictionMaxPodGracePeriod", Number, "eviction-max-pod-grace-period", ""),
    ("evictionPressureTransitionPeriod", Text, "eviction-pressure-transition-period", ""),
    ("imageGCHighThresholdPercent", Number, "image-gc-high-threshold", "kubelet_image_gc_high_threshold"),
    ("imageGCLowThresholdPercent", Number, "image-gc-low-threshold", "kubelet_image_gc_low_threshold"),
    ("imageMinimumGCAge", Text, "minimum-image-ttl-duration", ""),
    ("serializeImagePulls", Switch, "serialize-image-pulls", ""),
    ("maxParallelImagePulls", Number, "", "kubelet_max_parallel_image_pulls"),
    ("registryPullQPS", Number, "registry-qps", ""),
    ("registryBurst", Number, "registry-burst", ""),
    ("kubeAPIQPS", Number, "kube-api-qps", ""),
    ("kubeAPIBurst", Number, "kube-api-burst", ""),
    ("eventRecordQPS", Number, "event-qps", "kubelet_event_record_qps"),
    ("eventBurst", Number, "event-burst", ""),
    ("maxOpenFiles", Number, "max-open-files", ""),
    ("containerLogMaxFiles", Number, "container-log-max-files", "kubelet_logfiles_max_nr"),
    ("containerLogMaxSize", Text, "container-log-max-size", "kubelet_logfiles_max_size"),
    ("nodeStatusUpdateFrequency", Text, "node-status-update-frequency", "kubelet_status_update_frequency"),
    ("runtimeRequestTimeout", Text, "runtime-request-timeout", ""),
    ("failSwapOn", Switch, "fail-swap-on", "kubelet_fail_swap_on"),
    ("cpuCFSQuota", Switch, "cpu-cfs-quota", ""),
    ("cpuManagerPolicy", Text, "cpu-manager-policy", "kubelet_cpu_manager_policy"),
    ("cpuManagerPolicyOptions", Amounts('='), "cpu-manager-policy-options", "kubelet_cpu_manager_policy_options"),
    ("cpuManagerReconcilePeriod", Text, "cpu-manager-reconcile-period", ""),
    ("topologyManagerPolicy", Text, "topology-manager-policy", "kubelet_topology_manager_policy"),
    ("topologyManagerScope", Text, "topology-manager-scope", "kubelet_topology_manager_scope"),
    ("seccompDefault", Switch, "seccomp-default", "kubelet_seccomp_default"),
    ("allowedUnsafeSysctls", List, "allowed-unsafe-sysctls", ""),
    ("allowedUnsafeSysctls", List, "experimental-allowed-unsafe-sysctls", ""),
    ("tlsMinVersion", Text, "tls-min-version", "tls_min_version"),
    ("tlsCipherSuites", List, "tls-cipher-suites", "tls_cipher_suites"),
    ("shutdownGracePeriod", Text, "", "kubelet_shutdown_grace_period"),
    ("shutdownGracePeriodCriticalPods", Text, "", "kubelet_shutdown_grace_period_critical_pods"),
    // Not the flag: the gates that OpenShift 3 knew are gone, and the kubelet refuses an unknown one.
    ("featureGates", Gates, "", "kubelet_feature_gates"),
];

/// The resource, kubespray's default, and its variables for any node and (before 2.27) for a master.
type Reservation = (&'static str, &'static str, &'static str, &'static str);

const KUBE_RESERVED: &[Reservation] = &[
    ("cpu", "100m", "kube_cpu_reserved", "kube_master_cpu_reserved"),
    ("memory", "256Mi", "kube_memory_reserved", "kube_master_memory_reserved"),
    ("ephemeral-storage", "500Mi", "kube_ephemeral_storage_reserved", "kube_master_ephemeral_storage_reserved"),
    ("pid", "1000", "kube_pid_reserved", "kube_master_pid_reserved"),
];
const SYSTEM_RESERVED: &[Reservation] = &[
    ("cpu", "500m", "system_cpu_reserved", "system_master_cpu_reserved"),
    ("memory", "512Mi", "system_memory_reserved", "system_master_memory_reserved"),
    ("ephemeral-storage", "500Mi", "system_ephemeral_storage_reserved", "system_master_ephemeral_storage_reserved"),
    ("pid", "1000", "system_pid_reserved", "system_master_pid_reserved"),
];

/// They tie the kubelet to a runtime, which the installer does itself.
const RUNTIME_FLAGS: &[&str] = &["container-runtime", "container-runtime-endpoint", "image-service-endpoint"];

/// A list's items, or else the value alone. Unlike [`Data::as_list`], it leaves text with commas whole.
fn items(data: &Data) -> Vec<Data> {
    if let Data::List(items) = data.structured() { items.to_vec() } else { vec![data.clone()] }
}

impl Shape {
    fn read(self, data: &Data) -> Option<Value> {
        // Of a flag that is given twice, the last counts.
        let single = || items(data).pop();
        let pairs = |sign: char| -> Option<Vec<(String, String)>> {
            if let Some(map) = data.as_map() {
                return map.iter().map(|(name, entry)| Some((name.clone(), entry.value.as_text()?))).collect();
            }
            let pair = |word: String| word.split_once(sign).map(|(name, it)| (name.trim().into(), it.trim().into()));
            words(data)?.into_iter().map(pair).collect()
        };
        match self {
            Number => single()?.as_int().map(Value::from),
            Switch => single()?.as_bool().map(Value::from),
            Text => single()?.as_text().map(Value::from),
            List => words(data).map(Value::from),
            Amounts(sign) => Some(pairs(sign)?.into_iter().collect()),
            Gates => pairs('=')?.into_iter().map(|(gate, on)| Some((gate, Data::text(on).as_bool()?))).collect(),
        }
    }

    fn described(self) -> String {
        match self {
            Number => "a whole number".to_owned(),
            Switch => "true or false".to_owned(),
            Text => "text".to_owned(),
            List => "a plain list".to_owned(),
            Amounts(sign) => format!("a list of `NAME{sign}VALUE`"),
            Gates => "a list of `GATE=true` or `GATE=false`".to_owned(),
        }
    }
}

/// One node's settings, as they are gathered.
struct Kubelet<'a> {
    reader: &'a Reader<'a>,
    member: &'a Member,
    index: usize,
    path: String,
    out: &'a mut Output,
}

pub fn settings(reader: &Reader, out: &mut Output) {
    let nodes: Vec<usize> = (0..reader.members.len()).filter(|index| reader.members[*index].runs_kubelet()).collect();
    for &index in &nodes {
        let path = format!("hosts.{index}.kubelet");
        let mut kubelet = Kubelet { reader, member: &reader.members[index], index, path, out };
        match reader.flavour {
            Flavour::OpenShift => kubelet.openshift(),
            Flavour::Kubespray => kubelet.kubespray(),
        }
    }
    // What all nodes agree on becomes the cluster's, where `[kubernetes.kubelet]` in a settings file can replace it.
    out.share(&nodes, "kubelet", &[], "kubernetes.kubelet");
    let has_room = out.get("network.node_prefix").as_u64().is_none_or(|prefix| prefix <= 24);
    if reader.flavour == Flavour::OpenShift && has_room && out.get("kubernetes.kubelet.maxPods").is_null() {
        *out.slot(["kubernetes", "kubelet", "maxPods"]) = OPENSHIFT_MAX_PODS.into();
    }
}

impl Kubelet<'_> {
    fn get(&self, field: &str) -> &Value {
        &self.out.get("hosts")[self.index]["kubelet"][field]
    }

    fn set(&mut self, field: &str, value: Value, from: &Found) {
        self.out.slot(self.path.split('.'))[field] = value;
        self.out.draft.problems.name_variable(&child(&self.path, field), from.name, &from.at);
    }

    fn required(&mut self, name: &'static str) -> Option<Found> {
        self.reader.for_hosts(&self.member.hosts, name, &self.path, self.out)
    }

    /// One that cannot be rendered, as it may need Ansible's facts, is left out.
    fn optional(&mut self, name: &'static str) -> Option<Found> {
        let (host, variable) = self.reader.definition_for(&self.member.hosts, name)?;
        let found = |value| Found { name, value, at: variable.at.clone() };
        let Ok(value) = self.reader.renderer.render(host, name, variable) else {
            self.lose("Jinja that cannot be rendered", &found(Data::Null));
            return None;
        };
        (!value.is_empty()).then(|| found(value))
    }

    fn for_master(&mut self, name: &'static str) -> Option<Found> {
        if self.member.is_master() { self.optional(name) } else { None }
    }

    fn lose(&mut self, part: &str, of: &Found) {
        self.out.lose_part(of, &excerpt(part), KUBELET, Concern::Feature);
    }

    /// `shown` is the user's name for the value.
    fn typed(&mut self, field: &str, shape: Shape, shown: &str, found: &Found) {
        match shape.read(&found.value) {
            Some(value) => self.set(field, value, found),
            None => {
                let finding = Finding::error(Id::InventoryValue, format!("{shown} is not {}", shape.described()));
                self.out.report(finding.fix(format!("Correct it. It becomes the kubelet's `{field}`.")), &found.at);
            }
        }
    }

    fn flag(&mut self, flag: &str, found: &Found) {
        match FIELDS.iter().find(|(_, _, known, _)| *known == flag && !flag.is_empty()) {
            _ if found.value.is_empty() || RUNTIME_FLAGS.contains(&flag) => {}
            Some(&(field, shape, ..)) => self.typed(field, shape, &format!("`{flag}` of `{}`", found.name), found),
            None => self.lose(flag, found),
        }
    }

    fn flags(&mut self, found: &Found) {
        let Some(flags) = found.value.as_map() else { return self.out.unusable(found, "a dictionary") };
        flags.iter().for_each(|(flag, entry)| self.flag(flag, &found.entry(entry)));
    }

    fn openshift(&mut self) {
        if let Some(found) = self.required("openshift_node_kubelet_args") {
            self.flags(&found);
        }
        let Some(name) = self.required("openshift_node_group_name") else { return };
        let Some(groups) = self.required("openshift_node_groups") else { return };
        let edits = node_group(&name, &groups).and_then(|group| group.get("edits")).filter(|edits| !edits.is_empty());
        let Some(edits) = edits else { return };
        let edits = edits.as_list().and_then(|edits| edits.iter().map(Data::as_map).collect::<Option<Vec<_>>>());
        let Some(edits) = edits.filter(|edits| edits.iter().all(|it| it.contains_key("key"))) else {
            return self.out.unusable(&groups, "a list of groups whose `edits` each have a `key` and a `value`");
        };
        for edit in edits {
            let (key, found) = (edit["key"].value.as_text().unwrap_or_default(), groups.entry(&edit["key"]));
            let found = Found { value: edit.get("value").map_or(Data::Null, |it| it.value.clone()), ..found };
            match key.as_str() {
                // It changes a value of OpenShift's own file, which is not here.
                _ if edit.contains_key("action") => self.lose(&key, &found),
                "kubeletArguments" => self.flags(&found),
                "nodeIP" if found.value.to_json() == self.out.get("hosts")[self.index]["address"] => {}
                "servingInfo.minTLSVersion" => self.flag("tls-min-version", &found),
                "servingInfo.cipherSuites" => self.flag("tls-cipher-suites", &found),
                _ if let Some(flag) = key.strip_prefix("kubeletArguments.") => self.flag(flag, &found),
                _ => self.lose(&key, &found),
            }
        }
    }

    /// In the order of kubespray's template, where a later value replaces an earlier.
    fn kubespray(&mut self) {
        for &(field, shape, _, name) in FIELDS {
            if let Some(found) = self.optional(name) {
                self.typed(field, shape, &format!("`{name}`"), &found);
            }
        }
        if let Some(found) = self.for_master("eviction_hard_control_plane") {
            self.typed("evictionHard", Amounts('<'), "`eviction_hard_control_plane`", &found);
        }
        self.reserve("kubeReserved", "kube_reserved", KUBE_RESERVED);
        self.reserve("systemReserved", "system_reserved", SYSTEM_RESERVED);
        // The kubelet refuses a time for critical pods that is longer than the whole.
        if self.get("shutdownGracePeriod").is_null()
            && let Some(found) = self.optional("kubelet_shutdown_grace_period_critical_pods")
        {
            self.set("shutdownGracePeriod", "60s".into(), &found);
        }
        let mut extras = vec![self.required("kubelet_config_extra_args")];
        if self.member.roles.contains(&Role::Node) {
            extras.push(self.optional("kubelet_node_config_extra_args"));
        }
        for found in extras.into_iter().flatten() {
            let Some(fields) = found.value.as_map() else { return self.out.unusable(&found, "a dictionary") };
            fields.iter().for_each(|(field, entry)| self.set(field, entry.value.to_json(), &found.entry(entry)));
        }
        if let Some(found) = self.optional("kubelet_custom_flags") {
            let lines = items(&found.value).into_iter().filter_map(|line| line.as_text());
            for flag in lines.flat_map(|line| shlex::split(&line).unwrap_or(vec![line])) {
                let (flag, value) = flag.split_once('=').unwrap_or((&flag, "true"));
                self.flag(flag.trim_start_matches('-'), &Found { value: Data::text(value), ..found.clone() });
            }
        }
    }

    /// Once the inventory asks for a reservation, kubespray's defaults fill in the other resources.
    fn reserve(&mut self, field: &str, switch: &'static str, resources: &[Reservation]) {
        let mut from = self.optional(switch).filter(|found| found.value.as_bool() == Some(true));
        // The kubelet refuses the static policy unless some CPU is reserved.
        if field == "kubeReserved" && self.get("cpuManagerPolicy") == "static" {
            from = from.or_else(|| self.optional("kubelet_cpu_manager_policy"));
        }
        let mut amounts = json!({});
        for &(resource, default, name, for_masters) in resources {
            let found = self.for_master(for_masters).or_else(|| self.optional(name));
            amounts[resource] = found.as_ref().and_then(|it| it.value.as_text()).unwrap_or(default.to_owned()).into();
            from = found.or(from);
        }
        if let Some(from) = from {
            self.set(field, amounts, &from);
        }
    }
}
