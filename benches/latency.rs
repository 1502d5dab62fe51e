//! The eight-host install from far away.

use std::time::Duration;

use crate::measure::{Figures, rounds};
use crate::relay::{self, Link};
use crate::support::{HA, Lab, Scratch};

const NEAR_MS: u32 = 0;
const FAR_MS: u32 = 50;
/// At these distances the hosts' own work hardly counts, so the difference in time is round trips alone.
const COUNTING_MS: [u32; 2] = [200, 400];

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let apply = |lab: &Lab, round_trip_ms: u32| {
        let config = relay::ssh_config(lab, &scratch, Link { round_trip_ms, ..Link::LOCAL });
        lab.json("apply", &["--ssh-config", &config]).ok().elapsed
    };
    let trips = |time: Duration, ms: u32| time.as_secs_f64() * 1000.0 / f64::from(ms);
    for _ in 0..rounds() {
        let [_, far] = [NEAR_MS, FAR_MS].map(|ms| {
            let lab = Lab::fresh(HA);
            let install = apply(&lab, ms);
            figures.time(&format!("install, {ms} ms away"), install);
            figures.time(&format!("nothing to change, {ms} ms away"), apply(&lab, ms));
            install
        });
        let (lab, [less, more]) = (Lab::fresh(HA), COUNTING_MS);
        figures.add("install, round trips in a row", trips(apply(&lab, more).saturating_sub(far), more - FAR_MS));
        let longer = apply(&lab, more).saturating_sub(apply(&lab, less));
        figures.add("nothing to change, round trips in a row", trips(longer, more - less));
    }
    figures.print();
}
