//! Other people's Ansible inventories, installed unchanged in their replicas.

use crate::health::serves_an_application;
use crate::support::{Lab, shared};

/// With an apps domain, it must serve an application through that many routers.
fn installs(sample: &str, nodes: usize, routers: Option<(&str, usize)>) {
    let inventory = shared(&format!("inventories/{sample}"));
    let lab = Lab::fresh(inventory.to_str().unwrap());
    let run = lab.json("apply", &["--yes"]).ok();
    assert_eq!(lab.kubectl(&["get", "nodes", "--no-headers"]).text().matches(" Ready ").count(), nodes);
    println!("installed in {:.1?}", run.elapsed);
    if let Some((apps_domain, count)) = routers {
        assert_eq!(serves_an_application(&lab, apps_domain), count);
    }
    lab.json("status", &["--check"]).ok();
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_one_host_behind_an_alias_and_group_vars() {
    installs("osa-09.d/hosts.ini", 1, Some(("app.192.168.99.2.nip.example.com", 1)));
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_a_cloud_balancer_on_port_443_and_a_sudo_user() {
    // Each host is listed again as a compute node, and the last group counts.
    installs("osa-06.ini", 3, None);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_hosts_in_two_subnets() {
    installs("osa-19.ini", 4, Some(("apps.os-master01-0a1b2c3d.openshift.example.org", 1)));
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_hosts_named_by_address() {
    installs("osa-22.ini", 4, Some(("app.example.com", 1)));
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_from_kubespray_with_a_key_and_a_user_for_each_host() {
    installs("kubespray-05.ini", 3, None);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_in_yaml() {
    installs("osa-18.yml", 1, Some(("app.ocp.example.com", 1)));
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_without_an_apps_domain() {
    installs("osa-08.ini", 7, Some(("router.default.svc.cluster.local", 3)));
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_two_infra_nodes() {
    installs("osa-27.ini", 4, Some(("cloudapps.example.org", 2)));
}
