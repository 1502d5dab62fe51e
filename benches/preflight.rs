//! Preflight of the eight bare hosts, healthy and with ports dropped.

use crate::measure::{Figures, rounds};
use crate::support::{HA, Lab};

const DROP: &str = "add table inet fault; add chain inet fault input { type filter hook input priority -10; }; \
    add rule inet fault input meta l4proto { tcp, udp } th dport { 2379, 2380, 4789, 8443, 10250 } drop";

pub fn run() {
    let (lab, mut figures) = (Lab::fresh(HA), Figures::default());
    let mut measure = |name: &str, status| {
        (0..rounds()).for_each(|_| figures.time(name, lab.json("preflight", &[]).exits(status).elapsed));
    };
    measure("healthy", 0);
    lab.apt_install("master2", "nftables");
    lab.host("master2", &format!("nft '{DROP}'")).ok();
    measure("every port of one master dropped", 3);
    figures.print();
}
