//! `cargo bench [-- NAME...]`. `docs/benchmarks.md` gives the method of each, and the figures.

mod diagnose;
mod fleet;
mod install;
mod inventory;
mod kubeadm;
mod large;
mod latency;
mod link;
mod measure;
mod preflight;
mod relay;
mod sides;
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::ExitCode;

const BENCHMARKS: [(&str, fn()); 8] = [
    ("install", install::run),
    ("preflight", preflight::run),
    ("latency", latency::run),
    ("link", link::run),
    ("fleet", fleet::run),
    ("large", large::run),
    ("diagnose", diagnose::run),
    ("inventory", inventory::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let Some((_, words)) = arguments.split_first().filter(|(first, _)| *first == relay::COMMAND) {
        relay::run(words);
        return ExitCode::SUCCESS;
    }
    let names = BENCHMARKS.map(|(name, _)| name);
    if let Some(unknown) = arguments.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("There is no benchmark `{unknown}`. Choose from: {}.", names.join(", "));
        return ExitCode::from(2);
    }
    for (name, run) in BENCHMARKS {
        if arguments.is_empty() || arguments.iter().any(|word| word == name) {
            println!("\n== {name}");
            run();
        }
    }
    ExitCode::SUCCESS
}
