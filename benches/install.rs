//! The eight-host install against kubeadm's, in alternation, each on new hosts.

use crate::kubeadm::{Kubeadm, Start};
use crate::measure::{Figures, end_of, rounds};
use crate::support::{HA, Lab, Scratch};

const SPARE_NODE: &str = "\n[[hosts]]\nname = 'node3.lab.test'\naddress = '198.18.0.33'\nroles = ['node']\n";
const READY: &str = "installer, to nodes and DNS ready";
const WHOLE: &str = "installer, every phase";
const ADDED: &str = "installer, one node added";
const BARE: &str = "kubeadm, from bare hosts";
const PREPARED: &str = "kubeadm, packages already installed";

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let nine = scratch.edited(HA, |text| text + SPARE_NODE);
    let kubeadm = Kubeadm::stock(&scratch);
    // kubeadm's files are unpacked beforehand, so the installer's cache is filled beforehand too.
    Lab::fresh(HA).json("preflight", &[]).ok();
    for _ in 0..rounds() {
        ours(&Lab::fresh(&nine), &mut figures);
        figures.time(BARE, kubeadm.install(&Lab::fresh(&nine), Start::Bare));
        figures.time(PREPARED, kubeadm.install(&Lab::fresh(&nine), Start::WithPackages));
    }
    figures.print();
    figures.print_ratio(READY, BARE);
    figures.print_ratio(WHOLE, PREPARED);
    figures.print_ratio(ADDED, WHOLE);
}

fn ours(lab: &Lab, figures: &mut Figures) {
    let apply = |inventory: &str| lab.installer(&["apply", "-i", inventory, "--output", "json"]).ok();
    let install = apply(HA);
    let ready = end_of(&install, &["node-join/ready@", "node-join/dns"]);
    figures.time(READY, ready);
    figures.time("  of which preflight", end_of(&install, &["preflight/"]));
    figures.time("  then verify", end_of(&install, &["verify/"]).saturating_sub(ready));
    figures.time(WHOLE, install.elapsed);
    for _ in 0..3 {
        let again = apply(HA);
        assert_eq!(again.finished()["changed"], 0);
        figures.time("installer, nothing to change", again.elapsed);
    }
    figures.time(ADDED, apply(lab.inventory()).elapsed);
}
