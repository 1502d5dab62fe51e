//! What is carried over, what is named as lost, and that nothing else is.

use serde_json::{Value, json};

use super::{Account, Concern, Status};
use crate::cluster::{AddOn, Cluster, Role};
use crate::inventory::{Source, examine, summary};

pub const SPLIT: &str = "[masters]\nm openshift_node_group_name=node-config-master\n[nodes]\n\
    i openshift_node_group_name=node-config-infra\nc openshift_node_group_name=node-config-compute\n[all:vars]\n";
pub const KUBESPRAY: &str = "[kube_control_plane]\nm[1:3]\n[kube_node]\nn1\nn2\n[all:vars]\n";

pub struct Report {
    pub cluster: Cluster,
    account: Account,
}

/// The first file is the inventory, and `settings.toml` is laid over it.
pub fn report_of(files: &[(&str, &str)]) -> Report {
    let directory = tempfile::tempdir().unwrap();
    let mut source = Source::new(directory.path().join(files[0].0));
    for (name, text) in files {
        let path = directory.path().join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, text).unwrap();
        source.settings.extend((*name == "settings.toml").then_some(path));
    }
    let examined = examine(&source).unwrap();
    Report { cluster: examined.result.unwrap().cluster, account: examined.account.unwrap() }
}

pub fn report(hosts: &str, variables: &str) -> Report {
    report_of(&[("hosts", &format!("{hosts}{variables}\n"))])
}

impl Report {
    pub fn concern(&self, key: &str) -> Option<Concern> {
        self.account.losses.iter().find(|loss| loss.key == key).map(|loss| loss.concern)
    }

    #[track_caller]
    pub fn assert_variable(&self, name: &str, status: Status, left_out: &[&str]) {
        let variable = self.account.variables.iter().find(|variable| variable.name == name).unwrap();
        assert_eq!((variable.status, json!(variable.left_out)), (status, json!(left_out)), "{name}");
    }

    fn kubelet(&self, host: &str) -> Value {
        json!(self.cluster.host(host).unwrap().kubelet)
    }

    fn names(&self, role: Role) -> Vec<&str> {
        self.cluster.with_role(role).iter().map(|host| host.name.as_str()).collect()
    }

    pub fn consent_keys(&self) -> Vec<String> {
        self.account.needs_consent().iter().flat_map(|loss| &loss.causes).map(|cause| cause.key()).collect()
    }
}

#[test]
fn the_keys_by_which_masters_remember_consent_never_change() {
    let providers = "openshift_master_identity_providers=[{'kind': 'LDAPPasswordIdentityProvider'}]";
    let without = "hosted = {network-policy.enabled = false, registry.users.ci = 'x'}\nnetwork.firewall = false\n\
        hosts = [{name = 'i', schedulable = true}]\naccess.bindings = [{role = 'edit', users = ['a']}]";
    assert_eq!(
        report_of(&[("hosts", &format!("{SPLIT}{providers}")), ("settings.toml", without)]).consent_keys(),
        [
            "logins:openshift_master_identity_providers:LDAPPasswordIdentityProvider",
            "default-node-selector:osm_default_node_selector",
            "pod-security:SecurityContextConstraints",
            "registry-access:registry authorization",
            "host-firewall:os_firewall_enabled",
        ]
    );
    for variables in ["", "kube_network_plugin=calico"] {
        let settings = ("settings.toml", "hosted.network-policy.enabled = false");
        let keys = report_of(&[("hosts", &format!("{KUBESPRAY}{variables}")), settings]).consent_keys();
        assert_eq!(keys, ["network-policy:kube_network_plugin"]);
    }
}

#[test]
fn a_default_counts_like_a_written_setting_and_no_loss_is_invented() {
    use Concern::{Data, Feature, Security};
    for (hosts, variables, key, expected) in [
        (KUBESPRAY, "", "network-policy", None),
        (KUBESPRAY, "kube_network_plugin=cilium", "network-policy", None),
        (KUBESPRAY, "kube_network_plugin=flannel", "network-policy", None),
        (KUBESPRAY, "", "dns", Some(Feature)),
        (KUBESPRAY, "enable_nodelocaldns=false\nenable_dns_autoscaler=false", "dns", None),
        (KUBESPRAY, "kube_encryption_resources=['secrets']", "encryption", None),
        (KUBESPRAY, "kube_encryption_resources=['secrets', 'configmaps']", "encryption", Some(Security)),
        (SPLIT, "", "network-policy", None),
        (SPLIT, "os_sdn_network_plugin_name=redhat/openshift-ovs-subnet", "network-policy", None),
        (SPLIT, "os_sdn_network_plugin_name=cni\nopenshift_use_flannel=true", "network-policy", None),
        (SPLIT, "os_sdn_network_plugin_name=redhat/openshift-ovs-networkpolicy", "network-policy", None),
        (SPLIT, "os_sdn_network_plugin_name=redhat/openshift-ovs-multitenant", "project-isolation", None),
        (SPLIT, "", "projects", Some(Feature)),
        (SPLIT, "osm_project_request_template=default/quotas", "projects", Some(Security)),
        (SPLIT, "", "monitoring", Some(Feature)),
        (SPLIT, "openshift_release=v3.10", "monitoring", None),
        (SPLIT, "openshift_cluster_monitoring_operator_install=false", "monitoring", None),
        (
            SPLIT,
            "openshift_cluster_monitoring_operator_prometheus_storage_enabled=true",
            "monitoring-storage",
            Some(Data),
        ),
        (
            SPLIT,
            "openshift_metrics_install_metrics=true\nopenshift_metrics_cassandra_storage_type=emptydir",
            "monitoring-storage",
            None,
        ),
        (SPLIT, "openshift_logging_install_logging=false\nopenshift_logging_storage_kind=nfs", "logging", None),
        ("[masters]\nm\n", "", "monitoring", None),
        (SPLIT, "openshift_docker_insecure_registries=172.30.0.0/16", "registries", None),
        (SPLIT, "openshift_docker_insecure_registries=172.30.0.0/16,images.example.com", "registries", Some(Feature)),
        (SPLIT, "os_firewall_enabled=false", "host-firewall", None),
        (SPLIT, "openshift_master_external_ip_network_cidrs=['0.0.0.0/0']", "external-ips", Some(Feature)),
        (SPLIT, "", "external-ips", None),
        (SPLIT, "openshift_hosted_manage_registry=false", "registry-access", None),
        (
            SPLIT,
            "openshift_hosted_manage_registry=false\nopenshift_hosted_registry_storage_kind=object",
            "registry-storage",
            None,
        ),
        (SPLIT, "openshift_hosted_manage_router=false", "registry", Some(Feature)),
        (SPLIT, "openshift_hosted_manage_router=false", "router", None),
        (SPLIT, "openshift_console_install=false", "console", Some(Feature)),
        (SPLIT, "openshift_console_install=false\nopenshift_web_console_install=false", "console", None),
        (SPLIT, "openshift_master_identity_providers=[{'kind': 'DenyAllPasswordIdentityProvider'}]", "logins", None),
        (SPLIT, "osm_default_node_selector=''", "default-node-selector", None),
        (SPLIT, "openshift_release=3.7", "default-node-selector", None),
        (SPLIT, "osm_default_node_selector={{ undefined }}", "default-node-selector", Some(Security)),
        ("[masters]\nm openshift_node_group_name=node-config-all-in-one\n", "", "default-node-selector", None),
        (&SPLIT.replace("\ni ", "\ni openshift_schedulable=false "), "", "default-node-selector", None),
    ] {
        assert_eq!(report(hosts, variables).concern(key), expected, "{key} with {variables:?}");
    }
}

#[test]
fn what_the_settings_file_provides_is_not_lost() {
    let hosts = format!("{SPLIT}openshift_hosted_registry_storage_kind=glusterfs");
    assert_eq!(report(&hosts, "").concern("registry-storage"), Some(Concern::Data));
    let report = report_of(&[("hosts", &hosts), ("settings.toml", "hosted.registry.enabled = false")]);
    assert_eq!(report.concern("registry-storage"), None);
}

#[test]
fn a_node_groups_edits_become_its_hosts_kubelet_settings() {
    let groups = "openshift_node_groups:
- {name: node-config-infra, labels: [node-role.kubernetes.io/infra=true]}
- name: node-config-compute
  labels: [node-role.kubernetes.io/compute=true]
  edits:
  - {key: kubeletArguments.max-pods, value: ['40']}
  - {key: kubeletArguments.system-reserved, value: ['cpu=500m,memory=1Gi']}
  - {key: kubeletArguments.eviction-hard, value: [memory.available<100Mi, nodefs.available<10%]}
  - {key: kubeletArguments.serialize-image-pulls, value: ['true']}
  - {key: kubeletArguments.container-runtime, value: [remote]}
  - {key: kubeletArguments.maximum-dead-containers, value: ['5']}
  - {key: volumeConfig.localQuota.perFSGroup, value: 1Gi}
";
    let hosts = SPLIT.replace("\ni ", "\ni openshift_node_kubelet_args=\"{'pods-per-core': ['7']}\" ");
    let report = report_of(&[("hosts", &hosts), ("group_vars/all.yml", groups)]);
    let expected = json!({
        "maxPods": 40, "systemReserved": { "cpu": "500m", "memory": "1Gi" }, "serializeImagePulls": true,
        "evictionHard": { "memory.available": "100Mi", "nodefs.available": "10%" },
    });
    assert_eq!(["c", "i", "m"].map(|host| report.kubelet(host)), [expected, json!({ "podsPerCore": 7 }), json!({})]);
    assert_eq!(json!(report.cluster.kubernetes.kubelet), json!({ "maxPods": 250 }));
    let origin = report.cluster.origins.of("hosts.2.kubelet.systemReserved.cpu").unwrap();
    assert!(origin.to_string().ends_with("all.yml:7"), "{origin}");
    let left_out = ["maximum-dead-containers", "volumeConfig.localQuota.perFSGroup"];
    report.assert_variable("openshift_node_groups", Status::Translated, &left_out);
    assert!(summary::variables(&report.account).contains("maximum-dead-containers"));
}

#[test]
fn kubesprays_kubelet_variables_are_read_for_each_host() {
    let variables = "kubelet_max_pods=90\nkubelet_fail_swap_on=false\nkube_master_cpu_reserved=1\n\
        kubelet_logfiles_max_nr={{ ansible_processor_count }}\n[kube_node:vars]\nsystem_memory_reserved=1Gi\n\
        kubelet_custom_flags=['--pods-per-core=4', '--v=4']\n[kube_node]\nn2 kubelet_max_pods=30";
    let report = report(KUBESPRAY, variables);
    assert_eq!(json!(report.cluster.kubernetes.kubelet), json!({ "failSwapOn": false }));
    let reserved = json!({ "cpu": "500m", "memory": "1Gi", "ephemeral-storage": "500Mi", "pid": "1000" });
    assert_eq!(report.kubelet("n2"), json!({ "maxPods": 30, "podsPerCore": 4, "systemReserved": reserved }));
    assert_eq!(
        (&report.kubelet("n1")["maxPods"], &report.kubelet("m1")["kubeReserved"]["cpu"]),
        (&json!(90), &json!("1"))
    );
    report.assert_variable("kubelet_max_pods", Status::Honoured, &[]);
    report.assert_variable("kubelet_custom_flags", Status::Translated, &["v"]);
    report.assert_variable("kubelet_logfiles_max_nr", Status::Translated, &["Jinja that cannot be rendered"]);
}

#[test]
fn audit_and_encryption_say_which_part_is_left_out() {
    let openshift = report(
        SPLIT,
        r#"openshift_master_audit_config={"enabled": true, "maximumRetainedFiles": 5, "policyFile": "/p.yaml"}
openshift_encryption_config={'resources': [{'resources': ['secrets'], 'providers': [{'aescbc': {}}]}]}
osm_api_server_args={'event-ttl': ['2h'], 'cloud-provider': ['azure']}
openshift_master_overwrite_named_certificates=true"#,
    );
    openshift.assert_variable("openshift_master_audit_config", Status::Translated, &["policyFile"]);
    openshift.assert_variable("openshift_encryption_config", Status::Translated, &[]);
    openshift.assert_variable("osm_api_server_args", Status::Translated, &["cloud-provider"]);
    openshift.assert_variable("openshift_master_overwrite_named_certificates", Status::Translated, &[]);
    let flags = json!({ "audit-log-maxbackup": "5", "event-ttl": "2h" });
    assert_eq!(json!(openshift.cluster.kubernetes.api_server_flags), flags);

    let kubespray =
        report(KUBESPRAY, "kube_encrypt_secret_data=true\nkubernetes_audit=true\nkube_network_plugin=flannel");
    assert!(kubespray.account.variables.iter().all(|variable| variable.status == Status::Translated));
    assert!(kubespray.consent_keys().is_empty());
}

#[test]
fn kube_vips_address_becomes_the_api_endpoint() {
    let vip = "kube_vip_enabled=true\nkube_vip_controlplane_enabled=true\nkube_vip_address=192.0.2.9\n";
    for (balancer, ports) in [
        ("", (6443, 6444)),
        ("loadbalancer_apiserver={'address': '{{ kube_vip_address }}', 'port': 6443}", (6443, 6444)),
        ("loadbalancer_apiserver={'address': '192.0.2.9', 'port': 8443}", (8443, 6443)),
    ] {
        let report = report(KUBESPRAY, &format!("{vip}{balancer}"));
        let api = &report.cluster.api;
        assert_eq!((api.name.as_deref(), api.virtual_address), (Some("192.0.2.9"), "192.0.2.9".parse().ok()));
        assert_eq!(
            ((api.port, report.cluster.master_port()), report.names(Role::LoadBalancer)),
            (ports, vec!["m1", "m2", "m3"])
        );
        assert_eq!(report.concern("virtual-address"), None);
    }
    for report in [
        report(KUBESPRAY, "kube_vip_address=192.0.2.9"),
        report(KUBESPRAY, &format!("{vip}loadbalancer_apiserver={{'address': '192.0.2.5'}}")),
        report(&KUBESPRAY.replace("[1:3]", ""), vip),
    ] {
        assert_eq!(
            (report.cluster.api.virtual_address, report.concern("virtual-address")),
            (None, Some(Concern::Feature))
        );
    }
}

#[test]
fn infra_nodes_are_those_where_openshift_ansible_runs_its_router() {
    let labels = |labels: &str| format!("openshift_node_labels=\"{{{labels}}}\"");
    let group = |name: &str| format!("openshift_node_group_name={name}");
    let own = "openshift_node_groups=[{'name': 'edge', 'labels': ['node-role.kubernetes.io/infra=true']}]";
    for (a, b, variables, infra) in [
        (group("node-config-infra"), group("node-config-compute"), "", vec!["a"]),
        (group("node-config-master-infra-crio"), group("node-config-all-in-one"), "", vec!["a", "b"]),
        (group("edge"), String::new(), own, vec!["a"]),
        (labels("'region': 'infra'"), labels("'team': 'infra'"), "", vec!["a"]),
        (labels("'role': 'infra'"), String::new(), "", vec!["a"]),
        (labels("'edge': 'yes'"), labels("'edge': 'no'"), "openshift_router_selector=edge=yes", vec!["a"]),
        (
            String::new(),
            String::new(),
            "openshift_hosted_infra_selector=node-role.kubernetes.io/master=true",
            vec!["m"],
        ),
        (String::new(), String::new(), "", vec![]),
    ] {
        let report = report(&format!("[masters]\nm\n[nodes]\na {a}\nb {b}\n[all:vars]\n"), variables);
        assert_eq!(report.names(Role::Infra), infra, "{a} {b} {variables}");
        // None has a subdomain, so the router is there by openshift-ansible's default or is named as lost.
        assert_eq!(report.cluster.has(AddOn::ROUTER), !infra.is_empty());
        assert_eq!(report.concern("router").is_some(), infra.is_empty());
    }
    let shares_the_port =
        report("[masters]\nm openshift_node_group_name=node-config-all-in-one ", "openshift_master_api_port=443");
    assert_eq!(shares_the_port.concern("router"), Some(Concern::Feature));
}

#[test]
fn places_that_do_not_fit_are_counted_once() {
    let unknown: String = (0..12).map(|number| format!("mine{number}: 1\n\n")).collect();
    let names: Vec<String> = (0..6).map(|number| format!("group_vars/all/{number}.yml")).collect();
    let texts: Vec<String> = (0..6).map(|number| unknown.replace("mine", &format!("of{number}_"))).collect();
    let mut files = vec![("hosts", KUBESPRAY)];
    files.extend(names.iter().zip(&texts).map(|(name, text)| (name.as_str(), text.as_str())));
    let text = summary::variables(&report_of(&files).account).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("3.yml:1,3,5,7,9,11,13,15 and 40 other lines)"), "{text}");
}
