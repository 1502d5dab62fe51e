//! A large cluster installed, and one node added to it. `NODES` sets its size.

use crate::fleet::inventory;
use crate::measure::{Figures, with_peak_megabytes};
use crate::relay::{self, Link};
use crate::sides::{OURS, start};
use crate::support::{Lab, Scratch};

pub fn run() {
    let nodes: usize = std::env::var("NODES").map_or(30, |text| text.parse().expect("NODES is a number"));
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    // The balancer is no node.
    let [site, grown] = [nodes + 1, nodes + 2].map(|hosts| scratch.write(&format!("{hosts}.toml"), inventory(hosts)));
    let lab = Lab::fresh(&grown);
    for (name, inventory) in [("install", &site), ("nothing to change", &site), ("one node added", &grown)] {
        let config = relay::ssh_config(&lab, &scratch, Link::LOCAL);
        let (run, memory) =
            with_peak_megabytes(start(&lab, OURS, &["apply", "-i", inventory, "--ssh-config", &config]));
        figures.time(name, run.elapsed);
        figures.add(&format!("{name}, MB sent"), relay::megabytes_sent(&scratch));
        figures.add(&format!("{name}, peak MB"), memory);
    }
    let ready = lab.host("host1", "kubectl get nodes --no-headers | grep -cw Ready").text();
    assert_eq!(ready, (nodes + 1).to_string());
    figures.print();
}
