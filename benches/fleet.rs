//! Preflight and a dry run of many hosts, each with its own systemd and sshd.

use crate::measure::{Figures, rounds, with_peak_megabytes};
use crate::sides::{OURS, sides, start};
use crate::support::{Lab, Scratch};

const HOSTS: usize = 200;

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let site = scratch.write("site.toml", inventory(HOSTS));
    let lab = Lab::fresh(&site);
    for _ in 0..rounds() {
        for side in sides() {
            let (run, megabytes) = with_peak_megabytes(start(&lab, side, &["preflight", "-i", &site]));
            figures.time(&format!("preflight, {side}"), run.elapsed);
            figures.add(&format!("preflight, {side}, peak MB"), megabytes);
        }
    }
    let (run, megabytes) = with_peak_megabytes(start(&lab, OURS, &["apply", "--dry-run", "-i", &site]));
    figures.time("dry run", run.elapsed);
    figures.add("dry run, peak MB", megabytes);
    figures.print();
    figures.print_ratio_to_release("preflight");
}

pub fn inventory(size: usize) -> String {
    let host = |index: usize| {
        let role = ["load-balancer", "master", "master", "master"].get(index).unwrap_or(&"node");
        format!("[[hosts]]\nname = 'host{index}.lab.test'\naddress = '198.18.0.{}'\nroles = ['{role}']\n", 10 + index)
    };
    format!("name = 'fleet'\nssh.user = 'root'\napi.name = 'api.lab.test'\n{}", (0..size).map(host).collect::<String>())
}
