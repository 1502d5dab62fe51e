//! SSH against real OpenSSH, sudo and login shells.

mod bastion;
mod cases;
mod local;
mod site;

use crate::support::{Lab, Run, Scratch};

/// Runs this binary's tests that match `filter` in the seat of a lab with one host.
fn in_the_seat(filter: &str, more: &[&str]) -> Run {
    let scratch = Scratch::new();
    let host = format!("name = \"{}\"\naddress = \"{}\"\nroles = [\"master\", \"node\"]", site::NAME, site::ADDRESS);
    let lab = Lab::fresh(&scratch.write("ssh.toml", format!("version = 1\n[[hosts]]\n{host}\n")));
    let this = std::env::current_exe().unwrap();
    let mut tests = lab.seat_command(&[&[this.to_str().unwrap(), "--ignored", filter], more].concat());
    let run = Run::of(tests.env(site::SEATED, "1"));
    println!("{}", run.stdout);
    assert!(!run.stdout.contains("running 0 tests"), "nothing matches {filter}");
    run.ok()
}

/// `SSH_CASES=sudo` narrows it to the cases whose path starts so.
#[test]
fn every_case_against_openssh() {
    let filter = format!("ssh::cases::{}", std::env::var("SSH_CASES").unwrap_or_default());
    in_the_seat(&filter, &["--skip", "::speed::", "--test-threads=4", "--show-output"]);
}

#[test]
#[ignore = "benchmark"]
fn bench_ssh() {
    in_the_seat("ssh::cases::speed::", &["--test-threads=1", "--nocapture"]);
}
