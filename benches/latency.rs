//! The eight-host install from far away.

use crate::measure::{Figures, rounds};
use crate::relay;
use crate::support::{HA, Lab, Scratch};

const NEAR_MS: u32 = 0;
const FAR_MS: u32 = 50;
/// At these distances the hosts' own work hardly counts, so the difference in time is round trips alone.
const COUNTING_MS: [u32; 2] = [200, 400];

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let own = std::env::current_exe().unwrap();
    let apply = |lab: &Lab, ms: u32| {
        let command = format!("ProxyCommand '{}' {} %h %p {ms}", own.display(), relay::COMMAND);
        let seats = lab.seat("cat ~/.ssh/config 2>/dev/null || true").text();
        lab.json("apply", &["--ssh-config", &scratch.write("ssh_config", format!("{command}\n{seats}"))]).ok().elapsed
    };
    for _ in 0..rounds() {
        for ms in [NEAR_MS, FAR_MS] {
            let lab = Lab::fresh(HA);
            figures.time(&format!("install, {ms} ms away"), apply(&lab, ms));
            figures.time(&format!("nothing to change, {ms} ms away"), apply(&lab, ms));
            if ms == FAR_MS {
                let [less, more] = COUNTING_MS.map(|ms| apply(&lab, ms).as_secs_f64() * 1000.0);
                let trips = (more - less) / f64::from(COUNTING_MS[1] - COUNTING_MS[0]);
                figures.add("nothing to change, round trips in a row", trips);
            }
        }
    }
    figures.print();
    let [near, far] = [NEAR_MS, FAR_MS].map(|ms| figures.seconds(&format!("install, {ms} ms away")));
    println!("round trips that the install waits for: {:.0}", (far - near) * 1000.0 / f64::from(FAR_MS - NEAR_MS));
}
