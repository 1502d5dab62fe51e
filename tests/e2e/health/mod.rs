//! A green run means a working cluster. An openshift-ansible inventory is installed and used, and then each thing that
//! `verify` and `status` vouch for is broken.

mod control_plane;
mod drift;
mod proofs;

use crate::install::steps;
use crate::support::{Lab, Run, Scratch, eventually};

const HA_CATALOG: &str = "tests/e2e/inventory/fixtures/ha-catalog.ini";

struct Site {
    lab: Lab,
    files: Scratch,
    inventory: String,
}

impl Site {
    fn json(&self, verb: &str, more: &[&str]) -> Run {
        self.lab.installer(&[&[verb, "-i", &self.inventory, "--output", "json"], more].concat())
    }

    /// Waits for the cluster to recover with no help from the installer.
    fn recovers(&self) {
        eventually("a healthy cluster", || self.json("status", &["--check"]).succeeded().then_some(()));
    }
}

fn full_name(host: &str) -> String {
    format!("c1-{host}.sql.example.com")
}

#[test]
fn an_openshift_ansible_inventory_serves_an_application_and_no_fault_stays_green() {
    let site = installed_and_serving();
    status_tells_versions_and_upkeep(&site);
    proofs::each_names_what_is_broken(&site);
    status_answers_without_a_quorum(&site);
}

#[test]
#[ignore = "slow: installs eight hosts, and repairs them three times"]
fn drift_of_live_state_is_reported_and_repaired() {
    let site = installed_and_serving();
    drift::rules_come_back_after_a_flush(&site);
    drift::live_state_is_reported_and_repaired(&site);
    drift::a_new_mtu_reaches_running_pods(&site);
}

fn installed_and_serving() -> Site {
    let (lab, files) = (Lab::fresh(HA_CATALOG), Scratch::new());
    is_refused_for_its_wildcard(&lab);
    let inventory = files.edited(HA_CATALOG, |text| text.replace("subdomain=sql.", "subdomain=apps.sql."));
    lab.dns_rm("*.sql.example.com");
    lab.dns_set("*.apps.sql.example.com", &lab.host("c1-node7", "hostname -I").text());
    let site = Site { lab, files, inventory };

    let install = site.lab.installer(&["apply", "-i", &site.inventory, "--yes"]).ok().says("installer kubeconfig -i");
    println!("installed in {:.1?}", install.elapsed);
    assert_eq!(site.lab.kubectl(&["get", "nodes", "--no-headers"]).text().matches(" Ready ").count(), 7);
    assert_eq!(serves_an_application(&site.lab, "apps.sql.example.com"), 2);
    site
}

fn is_refused_for_its_wildcard(lab: &Lab) {
    let run = lab.json("apply", &[]).exits(3);
    assert_eq!(run.findings().iter().find(|finding| finding.is_error()).unwrap().id, "dns.wildcard-search-domain");
    assert_eq!(run.finished()["changed"], 0);
    lab.host("c1-master1", "test ! -e /etc/installer -a ! -e /etc/kubernetes").ok();
    println!("refused after {:.1?}", run.elapsed);
}

/// Deploys a web server as a user would, and fetches its page through each router. Returns how many there are.
pub fn serves_an_application(lab: &Lab, apps_domain: &str) -> usize {
    let name = format!("hello.{apps_domain}");
    lab.kubectl(&["apply", "-f", "inventories/services/hello.yaml"]).ok();
    lab.kubectl(&["create", "ingress", "hello", "--rule", &format!("{name}/*=hello:80")]).ok();
    let addresses = "jsonpath={.items[*].status.addresses[?(@.type=='InternalIP')].address}";
    let routers = lab.kubectl(&["get", "nodes", "-l", "node-role.kubernetes.io/infra", "-o", addresses]).text();
    for address in routers.split_whitespace() {
        let fetch = format!(
            r#"ca=$(kubectl get configmap kube-root-ca.crt -o 'jsonpath={{.data.ca\.crt}}')
            curl -fsS -m 5 --cacert <(echo "$ca") --resolve {name}:443:{address} https://{name}/
            curl -fsS -m 5 --resolve {name}:80:{address} http://{name}/"#
        );
        eventually(&fetch, || (lab.seat(&fetch).stdout.matches("Hello from hello-").count() == 2).then_some(()));
    }
    routers.split_whitespace().count()
}

/// The unhealthy rows of `status`, as `COMPONENT@HOST` or `COMPONENT`.
pub fn unhealthy(status: &Run) -> Vec<String> {
    let event = status.events().pop().unwrap();
    let rows = event["health"].as_array().unwrap().iter().filter(|row| row["healthy"] == false);
    let name =
        |row: &serde_json::Value| format!("{}@{}", row["component"].as_str().unwrap(), row["host"].as_str().unwrap());
    let mut names: Vec<String> = rows.map(|row| name(row).trim_end_matches('@').to_owned()).collect();
    names.sort();
    names
}

/// `verify` fails in just these proofs, and `status --check` names them too.
#[track_caller]
pub fn both_name(verify: &Run, status: &Run, proofs: &[String]) {
    let mut expected: Vec<String> = proofs.iter().map(|proof| format!("verify/{proof}")).collect();
    expected.sort();
    assert_eq!((verify.status, steps(verify, "failed")), (1, expected), "{verify}");
    let named = unhealthy(status);
    assert!(status.status == 1 && proofs.iter().all(|proof| named.contains(proof)), "{named:?}\n{status}");
}

fn status_tells_versions_and_upkeep(site: &Site) {
    let event = site.json("status", &["--check"]).ok().events().pop().unwrap();
    let row = |component: &str| {
        let mut rows = event["health"].as_array().unwrap().iter();
        rows.find(|row| row["component"] == component).unwrap_or_else(|| panic!("no {component} in {event}")).clone()
    };
    let said = site.lab.host("c1-node5", "kubelet --version").text();
    assert_eq!(row("kubelet")["version"], said.trim_start_matches("Kubernetes v"));
    for component in ["etcd", "api-server", "containerd", "haproxy", "coredns", "router", "registry"] {
        assert!(row(component)["version"].is_string(), "{}", row(component));
    }
    assert!(row("certificates")["detail"].as_str().unwrap().starts_with("the first expires in "));
    assert_eq!(row("snapshots")["healthy"], true);
    assert_eq!(row("registry-pull")["checked"], true);
    site.json("apply", &["--dry-run", "--check"]).ok();
}

fn status_answers_without_a_quorum(site: &Site) {
    site.lab.control(&["stop", "c1-master2"]).ok();
    site.lab.control(&["stop", "c1-master3"]).ok();
    let status = site.json("status", &["--check"]).exits(1);
    println!("status answered in {:.1?}", status.elapsed);
    let named = unhealthy(&status);
    for part in [format!("host@{}", full_name("master2")), format!("etcd@{}", full_name("master1")), "api".to_owned()] {
        assert!(named.contains(&part), "{named:?}");
    }
}
