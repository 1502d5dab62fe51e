//! Preflight of the eight bare hosts, healthy and with ports dropped.

use crate::measure::{Figures, rounds};
use crate::support::{HA, Lab};

pub fn run() {
    let (lab, mut figures) = (Lab::fresh(HA), Figures::default());
    let mut measure = |name: &str, status| {
        (0..rounds()).for_each(|_| figures.time(name, lab.json("preflight", &[]).exits(status).elapsed));
    };
    measure("healthy", 0);
    lab.filter("master2", "meta l4proto { tcp, udp } th dport { 2379, 2380, 4789, 8443, 10250 } drop");
    measure("every port of one master dropped", 3);
    figures.print();
}
