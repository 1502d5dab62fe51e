//! The eight-host install over an operator's VPN, and the run after it that has nothing to change.

use crate::measure::{Figures, rounds};
use crate::relay::{self, Link};
use crate::sides::{sides, start};
use crate::support::{HA, Lab, SINGLE, Scratch};

const VPN: Link = Link { round_trip_ms: 50, megabits: 50.0 };

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    for _ in 0..rounds() {
        for side in sides() {
            let lab = Lab::fresh(HA);
            let config = relay::ssh_config(&lab, &scratch, VPN);
            let install = start(&lab, side, &["apply", "-i", HA, "--ssh-config", &config]).wait().ok();
            figures.time(&format!("install over the VPN, {side}"), install.elapsed);
            figures.add(&format!("MB sent to eight hosts, {side}"), relay::megabytes_sent(&scratch));
            for _ in 0..5 {
                let again = start(&lab, side, &["apply", "-i", HA]).wait().ok();
                assert_eq!(again.finished()["changed"], 0);
                figures.time(&format!("nothing to change, {side}"), again.elapsed);
            }
        }
    }
    let lab = Lab::fresh(SINGLE);
    lab.json("apply", &["--ssh-config", &relay::ssh_config(&lab, &scratch, Link::LOCAL)]).ok();
    figures.add("MB sent to one host", relay::megabytes_sent(&scratch));
    figures.print();
    figures.print_ratio_to_release("install over the VPN");
    figures.print_ratio_to_release("nothing to change");
}
