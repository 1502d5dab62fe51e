//! Preflight and a dry run of many hosts, each with its own systemd and sshd.

use crate::measure::{Figures, rounds, with_peak_megabytes};
use crate::support::{Lab, Run, Scratch};

const SIZES: [usize; 2] = [20, 200];

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let [few, many] = SIZES.map(|size| scratch.write(&format!("{size}.toml"), inventory(size)));
    let lab = Lab::fresh(&many);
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

fn watched(lab: &Lab, arguments: &[&str]) -> (Run, f64) {
    with_peak_megabytes(lab.spawn(&[arguments, &["--output", "json"]].concat()))
}
