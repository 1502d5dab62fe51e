//! The eight-host install over an operator's VPN, and the run after it that has nothing to change.

use crate::measure::{Figures, rounds};
use crate::relay::{self, Link};
use crate::sides::{sides, start};
use crate::support::{HA, Lab, SINGLE, Scratch};

const VPN: Link = Link { round_trip_ms: 50, megabits: Some(50) };

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    for _ in 0..rounds() {
        for (side, program) in sides() {
            let lab = Lab::fresh(HA);
            let config = relay::ssh_config(&lab, &scratch, VPN);
            let (install, sent) =
                lab.metered(|| start(&lab, &program, &["apply", "-i", HA, "--ssh-config", &config]).wait());
            figures.time(&format!("install over the VPN, {side}"), install.ok().elapsed);
            figures.add(&format!("MB sent to eight hosts, {side}"), sent);
            for _ in 0..5 {
                let again = start(&lab, &program, &["apply", "-i", HA]).wait().ok();
                assert_eq!(again.finished()["changed"], 0);
                figures.time(&format!("nothing to change, {side}"), again.elapsed);
            }
        }
    }
    let lab = Lab::fresh(SINGLE);
    figures.add("MB sent to one host", lab.metered(|| lab.json("apply", &[]).ok()).1);
    figures.print();
    figures.print_ratio_to_release("install over the VPN");
    figures.print_ratio_to_release("nothing to change");
}
