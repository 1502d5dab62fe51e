//! What becomes of each variable. The first row that names a variable decides, and `*` stands for any text.

use Concern::{Data, Feature, Security};
use Treatment::{Sets, Translated, Unsupported};
use When::{Off, On, Unless, With};

use super::Concern;
use super::hosted::{BROKER_STORAGE, REGISTRY_STORAGE};

pub struct Row {
    /// Divided by spaces. Where several set one thing, the first that is defined wins.
    pub names: &'static str,
    pub treatment: Treatment,
}

pub enum Treatment {
    /// Its value becomes this setting. One under `hosts.` is read for each host.
    Sets(&'static str),
    /// Code in this folder reads it. The text says to what effect.
    Translated(&'static str),
    /// It has no effect. The text names what is left out.
    Unsupported(&'static str, Option<(Concern, When)>),
}

/// When leaving a variable out matters.
#[derive(Clone, Copy)]
pub enum When {
    /// It is neither empty nor false.
    On,
    Off,
    /// It is on, and is none of these values.
    Unless(&'static [&'static str]),
    /// It is on, and so is one of these switches.
    With(&'static str),
}

const fn sets(names: &'static str, setting: &'static str) -> Row {
    Row { names, treatment: Sets(setting) }
}

const fn translated(names: &'static str, effect: &'static str) -> Row {
    Row { names, treatment: Translated(effect) }
}

const fn harmless(names: &'static str, topic: &'static str) -> Row {
    Row { names, treatment: Unsupported(topic, None) }
}

const fn missed(names: &'static str, topic: &'static str, concern: Concern, when: When) -> Row {
    Row { names, treatment: Unsupported(topic, Some((concern, when))) }
}

impl Row {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split_whitespace()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.names().any(|pattern| {
            let mut parts = pattern.split('*');
            let rest = parts.next().and_then(|start| name.strip_prefix(start));
            match parts.next_back() {
                None => rest == Some(""),
                Some(end) => rest
                    .and_then(|rest| rest.strip_suffix(end))
                    .is_some_and(|rest| parts.all(|part| rest.contains(part))),
            }
        })
    }
}

const OWN_WAY: &str = "the old installer's packages, images and host set-up";
const CLOUD: &str = "the cloud provider and its volumes";
pub const LOGINS: &str = "identity providers and users";
pub const CERTIFICATES: &str = "your own certificates and CAs";
const ISOLATION: &str = "network isolation and NetworkPolicy";
const ROUTER: &str = "the router's placement and tuning";
const REGISTRY: &str = "the registry's placement and tuning";
const CONSOLE: &str = "the console's tuning, and Cockpit";
const MONITORING: &str = "metrics and monitoring";
const LOGGING: &str = "log aggregation";
const BROKERS: &str = "Service Catalog and its brokers (OLM comes with `catalog.services`)";
const CONTROL_PLANE: &str = "audit, admission and API server settings";
const TUNING: &str = "tuning of components and projects";
const VOLUMES: &str = "storage classes and volumes";
const REGISTRY_RULES: &str = "blocked and allowed registries";
const METRICS_SWITCHES: &str = "openshift_metrics_install_metrics openshift_hosted_metrics_deploy";
const LOGGING_SWITCHES: &str = "openshift_logging_install_logging openshift_hosted_logging_deploy";
const PROMETHEUS_SWITCHES: &str = "openshift_hosted_prometheus_deploy openshift_prometheus_state";
pub const GLUSTERFS: &str = "GlusterFS storage";
const NFS: &str = "further NFS exports";

/// As in Ansible, the older `ansible_ssh_*` names beat the newer.
pub const CONNECTION: &[Row] = &[
    sets("ansible_ssh_host ansible_host", "hosts.ssh.host"),
    sets("ansible_ssh_port ansible_port", "hosts.ssh.port"),
    sets("ansible_ssh_user ansible_user", "hosts.ssh.user"),
    sets("ansible_ssh_private_key_file ansible_private_key_file", "hosts.ssh.key"),
    sets("ansible_ssh_private_key_passphrase ansible_private_key_passphrase", "hosts.ssh.key_passphrase"),
    sets("ansible_ssh_password ansible_ssh_pass ansible_password", "hosts.ssh.password"),
    sets("ansible_sudo_pass ansible_become_pass ansible_become_password", "hosts.ssh.sudo_password"),
    translated("ansible_ssh_common_args ansible_ssh_extra_args ansible_ssh_args", "`ssh.args`"),
    translated("ansible_connection", "SSH; `local` is reached over SSH too, unless --allow-local is given"),
    translated(
        "ansible_become ansible_sudo ansible_become_method ansible_become_user",
        "a user other than root always becomes root, with sudo",
    ),
    harmless("ansible_service_broker_image* ansible_service_broker_registry_*", BROKERS),
    harmless(
        "ansible_*_interpreter ansible_*pipelining ansible_*timeout ansible_ssh_retries ansible_*host_key_checking \
         ansible_shell_* ansible_remote_tmp ansible_become_flags ansible_become_exe ansible_scp_* ansible_sftp_*",
        "Ansible's own workings",
    ),
];

pub const OPENSHIFT: &[Row] = &[
    sets("openshift_kubelet_name_override openshift_hostname", "hosts.name"),
    sets("openshift_ip", "hosts.address"),
    sets("openshift_schedulable", "hosts.schedulable"),
    sets("openshift_master_cluster_hostname", "api.name"),
    sets("openshift_master_cluster_public_hostname", "api.public_name"),
    sets("openshift_master_api_port", "api.port"),
    sets("openshift_master_default_subdomain osm_default_subdomain", "apps.domain"),
    sets("osm_cluster_network_cidr", "network.pods"),
    sets("openshift_portal_net openshift_master_portal_net", "network.services"),
    sets("openshift_node_sdn_mtu", "network.mtu"),
    sets("openshift_http_proxy", "proxy.http"),
    sets("openshift_https_proxy", "proxy.https"),
    sets("openshift_no_proxy", "proxy.no_proxy"),
    translated("osm_host_subnet_length", "`network.node_prefix`, as 32 less the host bits"),
    translated("openshift_node_group_name openshift_node_groups openshift_node_labels", "the nodes' roles and labels"),
    translated("openshift_public_hostname openshift_public_ip", "a master's go into the API's certificate"),
    translated("openshift_disable_check openshift_hostname_check openshift_override_hostname_check", "`checks.skip`"),
    translated("openshift_node_kubelet_args", "`kubernetes.kubelet`"),
    translated(
        "oreg_url oreg_auth_user oreg_auth_password",
        "a login under `registries`; no OpenShift image is pulled",
    ),
    translated(
        "openshift_release openshift_version openshift_image_tag openshift_pkg_version openshift_deployment_type \
         deployment_type",
        "upstream Kubernetes in place of OpenShift",
    ),
    translated("openshift_master_cluster_method", "several masters always run behind a balancer"),
    translated(
        "openshift_hosted_manage_router openshift_hosted_manage_registry openshift_console_install \
         openshift_web_console_install",
        "`enabled` of Traefik, the registry and Headlamp, under `hosted`",
    ),
    translated(REGISTRY_STORAGE.names, "the registry's volume under `nfs.volumes`; another kind needs consent"),
    translated(BROKER_STORAGE.names, "a volume under `nfs.volumes`; another kind needs consent"),
    translated("openshift_hosted_router_certificate", "`hosted.router.certificate`"),
    translated(
        "openshift_master_named_certificates",
        "`api.certificate`, if there is one and the public name differs; otherwise it needs consent",
    ),
    translated(
        "openshift_master_identity_providers openshift_master_openid_ca_file",
        "`access.openid`, for Keycloak or with an `issuer`; any other provider needs consent",
    ),
    missed(
        "openshift_master_htpasswd_* openshift_master_ldap_* openshift_master_openid_* \
         openshift_master_request_header_* openshift_master_github_*",
        LOGINS,
        Security,
        On,
    ),
    harmless("openshift_master_overwrite_named_certificates openshift_named_certificates_redeploy", CERTIFICATES),
    missed(
        "openshift_master_ca_certificate openshift_additional_ca openshift_hosted_registry_routecertificates",
        CERTIFICATES,
        Security,
        On,
    ),
    missed("os_sdn_network_plugin_name", ISOLATION, Security, Unless(&["redhat/openshift-ovs-subnet"])),
    missed(
        "openshift_use_calico openshift_use_contiv openshift_use_nuage openshift_use_kuryr openshift_use_nsx \
         openshift_use_kube_router",
        ISOLATION,
        Security,
        On,
    ),
    missed(
        "openshift_master_audit_* openshift_master_admission_plugin_config osm_api_server_args \
         openshift_encryption_config openshift_master_*tls* openshift_master_cipher_suites openshift_master_image_policy_*",
        CONTROL_PLANE,
        Security,
        On,
    ),
    missed("openshift_docker_blocked_registries", REGISTRY_RULES, Security, On),
    missed("openshift_cloudprovider_kind", CLOUD, Data, On),
    harmless("openshift_cloudprovider_* openshift_clusterid openshift_gcp_* openshift_aws_*", CLOUD),
    harmless("openshift_storage_glusterfs_* glusterfs_* heketi_*", GLUSTERFS),
    harmless("openshift_storage_nfs_*", NFS),
    missed("openshift_persistentlocalstorage_enabled", VOLUMES, Data, On),
    harmless("openshift_persistentlocalstorage_*", VOLUMES),
    missed("openshift_storageclass_* openshift_master_dynamic_provisioning_enabled", VOLUMES, Feature, On),
    missed(
        "container_runtime_docker_storage_setup_device container_runtime_extra_storage",
        "disks for containers",
        Data,
        On,
    ),
    harmless("openshift_hosted_registry_storage_*", "the image registry's storage"),
    harmless("openshift_hosted_etcd_storage_*", "the service broker's storage"),
    harmless("openshift_hosted_*registry* openshift_registry_selector", REGISTRY),
    missed("openshift_hosted_routers", "router shards", Security, On),
    harmless("openshift_hosted_*router* openshift_router_selector", ROUTER),
    harmless("openshift_web_console_* openshift_console_* openshift_master_console_port *cockpit*", CONSOLE),
    missed(
        "openshift_*metrics_storage_kind openshift_metrics_cassandra_storage_type",
        MONITORING,
        Data,
        With(METRICS_SWITCHES),
    ),
    missed("openshift_prometheus_*storage_kind", MONITORING, Data, With(PROMETHEUS_SWITCHES)),
    missed("openshift_cluster_monitoring_operator_*_storage_enabled", MONITORING, Data, On),
    missed(METRICS_SWITCHES, MONITORING, Feature, On),
    missed(PROMETHEUS_SWITCHES, MONITORING, Feature, On),
    missed(
        "openshift_cluster_monitoring_operator_install openshift_metrics_server_install \
         openshift_node_problem_detector_install",
        MONITORING,
        Feature,
        On,
    ),
    harmless(
        "openshift_*metrics* openshift_*prometheus* openshift_cluster_monitoring_* openshift_grafana_*",
        MONITORING,
    ),
    missed("openshift_*logging*_storage_kind openshift_logging_es_pvc_*", LOGGING, Data, With(LOGGING_SWITCHES)),
    missed(LOGGING_SWITCHES, LOGGING, Feature, On),
    harmless("openshift_*logging* logging_elasticsearch_*", LOGGING),
    missed("openshift_enable_service_catalog openshift_enable_olm *_service_broker_install", BROKERS, Feature, On),
    harmless("openshift_service_catalog_* *_service_broker_*", BROKERS),
    missed("openshift_management_install_management", "CloudForms", Feature, On),
    harmless("openshift_management_*", "CloudForms"),
    harmless(
        "osm_* openshift_master_* openshift_node_* openshift_builddefaults_* openshift_buildoverrides_* \
         openshift_additional_projects openshift_hosted_infra_selector openshift_*expire_days etcd_* \
         openshift_certificate_expiry_* openshift_use_openshift_sdn openshift_use_flannel",
        TUNING,
    ),
    harmless(
        "debug_level containerized openshift_is_* openshift_docker_* docker_* container_runtime_* *_excluder* \
         openshift_*crio* openshift_use_* openshift_*_repo* openshift_*examples* openshift_clock_enabled \
         os_firewall_* openshift_enable_unsupported_configurations skip_sanity_checks *system_images_registry \
         oreg_* rhsub_* rhel_* openshift_rolling_restart_mode openshift_disable_swap openshift_set_* \
         openshift_generate_no_proxy_hosts journald_vars_to_replace logrotate_scripts openshift_dns_ip \
         openshift_repos_* openshift_upgrade_* osn_storage_plugin_deps",
        OWN_WAY,
    ),
];

pub const KUBESPRAY: &[Row] = &[
    sets("kube_override_hostname", "hosts.name"),
    sets("ip", "hosts.address"),
    sets("node_labels", "hosts.labels"),
    sets("node_taints", "hosts.taints"),
    sets("kube_version", "kubernetes.version"),
    sets("kube_kubeadm_apiserver_extra_args", "kubernetes.api_server_flags"),
    sets("kube_kubeadm_controller_extra_args", "kubernetes.controller_manager_flags"),
    sets("kube_kubeadm_scheduler_extra_args", "kubernetes.scheduler_flags"),
    sets("kubelet_config_extra_args", "kubernetes.kubelet"),
    sets("kubelet_max_pods", "kubernetes.kubelet.maxPods"),
    sets("kube_apiserver_port", "api.port"),
    sets("supplementary_addresses_in_ssl_keys", "api.extra_names"),
    sets("kube_pods_subnet", "network.pods"),
    sets("kube_service_addresses", "network.services"),
    sets("kube_network_node_prefix", "network.node_prefix"),
    sets("dns_domain cluster_name", "network.domain"),
    sets("http_proxy", "proxy.http"),
    sets("https_proxy", "proxy.https"),
    sets("no_proxy additional_no_proxy", "proxy.no_proxy"),
    translated("loadbalancer_apiserver apiserver_loadbalancer_domain_name", "`api`, for your own balancer"),
    translated("access_ip", "a master's goes into the API's certificate"),
    translated("containerd_registries_mirrors", "mirrors under `registries`"),
    missed("kube_network_plugin", ISOLATION, Security, Unless(&["flannel", "cloud"])),
    missed("calico_wireguard_enabled cilium_encryption_enabled", "encryption between pods", Security, On),
    missed(
        "kube_oidc_auth kube_token_auth kube_basic_auth kube_webhook_*auth kube_webhook_authorization",
        LOGINS,
        Security,
        On,
    ),
    missed(
        "kubernetes_audit kube_apiserver_*admission_* kube_pod_security_use_default tls_*",
        CONTROL_PLANE,
        Security,
        On,
    ),
    missed("remove_anonymous_access", CONTROL_PLANE, Security, On),
    missed("kata_containers_enabled gvisor_enabled", "sandboxed runtimes", Security, On),
    missed("kube_api_anonymous_auth", CONTROL_PLANE, Security, Off),
    missed("cloud_provider external_cloud_provider", CLOUD, Data, On),
    missed("*_provisioner_enabled *_csi_enabled persistent_volumes_enabled", VOLUMES, Data, On),
    missed("etcd_data_dir", "etcd's data folder", Data, Unless(&["/var/lib/etcd"])),
    missed("ipv6_stack enable_dual_stack_networks", "IPv6", Feature, On),
    missed(
        "ingress_*_enabled metallb_enabled kube_vip_enabled gateway_api_enabled",
        "ingress and balancer add-ons",
        Feature,
        On,
    ),
    missed(
        "dashboard_enabled helm_enabled registry_enabled metrics_server_enabled cert_manager_enabled argocd_enabled \
         enable_nodelocaldns",
        "kubespray's add-ons",
        Feature,
        On,
    ),
    harmless(
        "kube_* kubelet_* kubeadm_* etcd_* calico_* cilium_* flannel_* weave_* dns_* *coredns* *nodelocaldns* ndots \
         loadbalancer_apiserver_* metallb_* ingress_* k8s_* event_ttl_duration auto_renew_certificates*",
        TUNING,
    ),
    harmless(
        "container_manager containerd_* docker_* crio_* download_* *_dir resolvconf_mode ntp_* upstream_dns_servers \
         retry_stagger kubeconfig_localhost kubectl_localhost unsafe_show_logs no_proxy_exclude_workers",
        OWN_WAY,
    ),
];
