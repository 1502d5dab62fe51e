//! The eight-host install against kubeadm's, in alternation, each on new hosts.

use crate::kubeadm::{Kubeadm, Start};
use crate::measure::{Figures, end_of, rounds};
use crate::support::{HA, Lab, Scratch};

const SPARE_NODE: &str = "\n[[hosts]]\nname = 'node3.lab.test'\naddress = '198.18.0.33'\nroles = ['node']\n";
const CONTROL_PLANE: &str = "etcd etcdctl kube-apiserver kube-controller-manager kube-scheduler kubectl";
const READY: &str = "installer, everything at hand";
const WHOLE: &str = "installer, every phase from bare hosts";
const ADDED: &str = "installer, one node added";
const AT_HAND: &str = "kubeadm, everything at hand";
const PREPARED: &str = "kubeadm, packages installed";

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let nine = scratch.edited(HA, |text| text + SPARE_NODE);
    let kubeadm = Kubeadm::stock(&scratch);
    for _ in 0..rounds() {
        with_everything_at_hand(&Lab::fresh(HA), &kubeadm, &mut figures);
        figures.time(AT_HAND, kubeadm.install(&Lab::fresh(HA), Start::WithEverything));
        from_bare_hosts(&Lab::fresh(&nine), &mut figures);
        figures.time(PREPARED, kubeadm.install(&Lab::fresh(HA), Start::WithPackages));
    }
    figures.print();
    figures.print_ratio(READY, AT_HAND);
    figures.print_ratio(WHOLE, PREPARED);
    figures.print_ratio(ADDED, WHOLE);
}

fn with_everything_at_hand(lab: &Lab, kubeadm: &Kubeadm, figures: &mut Figures) {
    lab.json("apply", &["--phase", "bootstrap"]).ok();
    (1..=3).for_each(|n| kubeadm.place(lab, &format!("master{n}.lab.test"), CONTROL_PLANE));
    let install = lab.json("apply", &[]).ok();
    let ready = end_of(&install, &["node-join/ready@", "node-join/dns"]);
    figures.time(READY, ready);
    figures.time("  of which preflight", end_of(&install, &["preflight/"]));
    figures.time("  then verify", end_of(&install, &["verify/"]).saturating_sub(ready));
}

fn from_bare_hosts(lab: &Lab, figures: &mut Figures) {
    let apply = |inventory: &str| lab.installer(&["apply", "-i", inventory, "--output", "json"]).ok();
    let install = apply(HA);
    figures.time(WHOLE, install.elapsed);
    for _ in 0..3 {
        let again = apply(HA);
        assert_eq!(again.finished()["changed"], 0);
        figures.time("installer, nothing to change", again.elapsed);
    }
    figures.time(ADDED, apply(lab.inventory()).elapsed);
}
