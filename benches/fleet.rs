//! Preflight and a dry run of many hosts, each with its own systemd and sshd.

use std::time::Duration;

use crate::measure::{Figures, rounds};
use crate::support::{Lab, Run, Scratch};

const SIZES: [usize; 2] = [20, 200];

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let [few, many] = SIZES.map(|size| scratch.write(&format!("{size}.toml"), inventory(size)));
    let lab = Lab::fresh(&many);
    lab.installer(&["preflight", "-i", &few]).ok();
    for _ in 0..rounds() {
        for (size, path) in SIZES.iter().zip([&few, &many]) {
            let (run, megabytes) = watched(&lab, &["preflight", "-i", path]);
            assert!(run.findings().iter().all(|finding| finding.severity.to_string() == "info"), "{run}");
            figures.time(&format!("preflight of {size}"), run.elapsed);
            figures.add(&format!("preflight of {size}, peak MB"), megabytes);
        }
    }
    let (run, megabytes) = watched(&lab, &["apply", "--dry-run", "-i", &many]);
    figures.time(&format!("dry run of {}", SIZES[1]), run.elapsed);
    figures.add(&format!("dry run of {}, peak MB", SIZES[1]), megabytes);
    figures.print();
    figures.print_ratio(&format!("preflight of {}", SIZES[1]), &format!("preflight of {}", SIZES[0]));
}

fn inventory(size: usize) -> String {
    let host = |index: usize| {
        let role = ["load-balancer", "master", "master", "master"].get(index).unwrap_or(&"node");
        format!("[[hosts]]\nname = 'host{index}.lab.test'\naddress = '198.18.0.{}'\nroles = ['{role}']\n", 10 + index)
    };
    format!("name = 'fleet'\nssh.user = 'root'\napi.name = 'api.lab.test'\n{}", (0..size).map(host).collect::<String>())
}

/// The run, and the most memory that the kernel saw it hold.
fn watched(lab: &Lab, arguments: &[&str]) -> (Run, f64) {
    let mut running = lab.spawn(&[arguments, &["--output", "json"]].concat());
    let mut kibibytes = 0.0;
    while running.is_running() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        kibibytes = peak.unwrap_or(kibibytes);
        std::thread::sleep(Duration::from_millis(10));
    }
    (running.wait().ok(), kibibytes * 1024.0 / 1e6)
}
