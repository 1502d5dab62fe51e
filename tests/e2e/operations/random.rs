//! Random edits, accidents and operations on a real cluster that is being written to. `SEED` chooses another run.

use nix::sys::signal::Signal;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::lose_etcd_data;
use super::site::Site;
use crate::support::{Scratch, Writer, eventually};

#[test]
#[ignore = "slow: about twelve minutes"]
fn thirty_random_steps_lose_no_write() {
    let seed: u8 = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let hosts =
        [("lb", "load-balancer"), ("m1", "master etcd"), ("m2", "master etcd"), ("m3", "master etcd"), ("x1", "node")];
    let mut site = Site::new("", &hosts, Scratch::new());
    site.install();
    let mut writer = Writer::start(&site.lab, &site.files);
    for number in 1..=30 {
        let mut pick = |count: u32| (random.next_u32() % count) as usize;
        let (action, other) = (pick(9), ["m2", "m3", "x1"][pick(3)]);
        println!("step {number}: action {action}, on {other}");
        let members = site.hosts.iter().filter(|(_, roles)| roles.contains("etcd")).count();
        let roles = site.hosts.iter().find(|(name, _)| *name == other).unwrap().1;
        match action {
            0..=2 => {
                site.set(other, ["master etcd", "master", "node", "etcd", "etcd node"][pick(5)]);
                if action > 0 {
                    kill_after(&site, ["bootstrap/authority", "etcd/config", "masters/config", "node-join/"][pick(4)]);
                }
                if action == 2 {
                    site.set(other, roles);
                }
            }
            3 => drop(site.lab.control(&["reboot", other]).ok()),
            4 => {
                // Only three members keep their quorum when one loses its disk.
                site.set("m2", "master etcd");
                site.set("m3", "master etcd");
                site.run(&["apply", "--yes"]).ok();
                lose_etcd_data(&site.lab, if roles.contains("etcd") { other } else { "m3" });
            }
            5 => drop(site.run_with("kubernetes.api_server_flags.token-auth-file = '/absent'", &["apply"]).exits(1)),
            6 if !roles.contains("etcd") || members > 2 => drop(site.run(&["remove", other, "--yes"]).ok()),
            7 => {
                // A restore may lose the latest writes, with consent.
                eventually("enough writes", || (writer.count() > 10).then_some(()));
                writer.finish(&site.lab);
                site.run(&["restore", "--from-member", "m1", "--yes"]).ok();
                writer = Writer::start(&site.lab, &site.files);
            }
            _ => drop(site.run(&["certs", "renew"]).ok()),
        }
        site.run(&["apply", "--yes"]).ok();
        site.has_its_data();
        assert_eq!(site.members("m1"), site.hosts.iter().filter(|(_, roles)| roles.contains("etcd")).count());
    }
    writer.finish(&site.lab);
}

fn kill_after(site: &Site, step: &str) {
    site.write("");
    let mut run = site.lab.spawn(&["apply", "-i", &site.path, "--yes", "--output", "json"]);
    run.wait_for(&format!(r#""event":"step_finished","step":"{step}"#));
    run.signal(Signal::SIGKILL);
    run.wait();
}
