//! What can be shown without the add-ons' own images.

use installer::cluster::AddOn;

use super::{BUSYBOX, Site, teams};
use crate::install::inventory;
use crate::support::{Lab, Scratch, eventually};

const SETTINGS: &str = "apps.domain = 'apps.lab.test'
    network.firewall = true
    checks.skip = ['storage.no-nfs-client']
    teams = [{ name = 'shop', users = ['ann'] }, { name = 'blog', users = ['bob'] }]";

#[test]
#[ignore = "slow: installs three masters, and applies every add-on"]
fn three_masters_without_a_balancer_serve_teams_outlive_the_first_and_accept_every_manifest() {
    let (files, hosts) =
        (Scratch::new(), [("m1", "master"), ("m2", "master"), ("m3", "master"), ("n1", "infra node nfs")]);
    let site = Site { lab: Lab::fresh(&files.write("site.toml", inventory(SETTINGS, &hosts))), files };
    site.install();
    teams::each_has_its_own_prefix_in_the_registry(&site);
    the_firewall_closes_other_ports(&site);
    the_nodes_outlive_the_first_master(&site);
    every_manifest_is_accepted(&site);
}

fn the_firewall_closes_other_ports(site: &Site) {
    let ask = "exec 3<>/dev/tcp/198.18.0.14/10256";
    site.lab.host("n1", ask).ok();
    site.seat(ask).exits(1).says("refused");
}

fn the_nodes_outlive_the_first_master(site: &Site) {
    site.lab.control(&["stop", "m1"]).ok();
    site.seat("installer kubeconfig -i site.toml >\"$KUBECONFIG\"").ok();
    site.sees("kubectl --request-timeout 3s create configmap written", "already exists");
    // The node's kubelet starts the pod, and its kube-proxy learns of the Service.
    site.web("default");
    site.sees(&super::fetch("default", "default"), "page of default");
    site.lab.control(&["start", "m1"]).ok();
    eventually("the first master", || site.lab.host("m1", "kubectl get --raw /readyz").succeeded().then_some(()));
}

/// busybox stands in for the programs, so no pod gets ready. That they exist shows that they were admitted.
fn every_manifest_is_accepted(site: &Site) {
    let absent = AddOn::all().filter(|add_on| ![AddOn::ROUTER, AddOn::REGISTRY].contains(add_on));
    let table = |add_on: AddOn| {
        let images: String = add_on.images.iter().map(|image| format!("{} = '{BUSYBOX}'\n", image.key)).collect();
        format!("[hosted.{}]\nenabled = true\n{images}", add_on.name)
    };
    let more = "nfs.daemon = 'ganesha'\nnetwork.load_balancer_addresses = ['198.18.0.200/30']\naccess.password_hashes.ann = '{SHA}x='\n";
    let settings = site.files.write("all.toml", more.to_owned() + &absent.clone().map(table).collect::<String>());
    let mut apply = site.lab.spawn(&["apply", "-i", site.lab.inventory(), "--settings", &settings]);
    // An add-on's pods are waited for only once all of its objects are there.
    for add_on in absent {
        apply.wait_for(&format!("for the {} to be ready", add_on.name));
        site.sees(&format!("kubectl -n {} get pods -o name", add_on.namespace()), &format!("pod/{}-", add_on.name));
    }
    site.sees("kubectl -n installer-metallb get ipaddresspools,pods -o name", "pod/speaker-");
    assert!(!apply.output().contains("waiting for the API to accept"), "{}", apply.output());
}
