//! Other people's Ansible inventories, installed unchanged in their replicas.

use crate::support::{Lab, Scratch, shared};

const HA_CATALOG: &str = "tests/e2e/inventory/fixtures/ha-catalog.ini";

fn ready_nodes(lab: &Lab) -> usize {
    lab.kubectl(&["get", "nodes", "--no-headers"]).text().matches(" Ready ").count()
}

#[test]
fn ha_catalog_is_refused_for_its_wildcard() {
    let lab = Lab::fresh(HA_CATALOG);
    let run = lab.json("apply", &[]).exits(3);
    assert_eq!(run.findings().iter().find(|finding| finding.is_error()).unwrap().id, "dns.wildcard-search-domain");
    assert_eq!(run.finished()["changed"], 0);
    lab.host("c1-master1", "test ! -e /etc/installer -a ! -e /etc/kubernetes").ok();
    println!("refused after {:.1?}", run.elapsed);
}

#[test]
#[ignore = "slow: installs eight hosts"]
fn ha_catalog_installs_with_its_apps_subdomain_moved() {
    let (lab, scratch) = (Lab::fresh(HA_CATALOG), Scratch::new());
    let moved = scratch.edited(HA_CATALOG, |text| text.replace("subdomain=sql.", "subdomain=apps.sql."));
    lab.dns_rm("*.sql.example.com");
    lab.dns_set("*.apps.sql.example.com", &lab.host("c1-node7", "hostname -I").text());
    let run = lab.installer(&["apply", "-i", &moved, "--yes", "--output", "json"]).ok();
    assert_eq!(ready_nodes(&lab), 7);
    println!("installed in {:.1?}", run.elapsed);
}

fn installs(sample: &str, nodes: usize) {
    let inventory = shared(&format!("inventories/{sample}"));
    let lab = Lab::fresh(inventory.to_str().unwrap());
    let run = lab.json("apply", &["--yes"]).ok();
    assert_eq!(ready_nodes(&lab), nodes);
    println!("installed in {:.1?}", run.elapsed);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_one_host_behind_an_alias_and_group_vars() {
    installs("osa-09.d/hosts.ini", 1);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_a_cloud_balancer_on_port_443_and_a_sudo_user() {
    installs("osa-06.ini", 3);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_hosts_in_two_subnets() {
    installs("osa-19.ini", 4);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_with_hosts_named_by_address() {
    installs("osa-22.ini", 4);
}

#[test]
#[ignore = "slow: installs a cluster"]
fn sample_from_kubespray_with_a_key_and_a_user_for_each_host() {
    installs("kubespray-05.ini", 3);
}
