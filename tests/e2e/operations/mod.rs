//! A cluster's later life: scaling, certificates, backup and restore, upgrade and reset.

mod edits;
mod exec;
mod identity;
mod life;
mod maintenance;
mod ownership;
mod quorum;
mod random;
mod rescue;
mod rotation;
mod scale;
mod scheduled_backups;
mod site;
mod take_over;
mod upgrade;

use crate::support::{HA, Lab, Run, Scratch, eventually};

/// The addresses of the infra nodes of `lab-ha.toml`.
const ROUTERS: &str = "198.18.0.21 198.18.0.22";

/// `lab-ha.toml`, installed with its router.
fn ha_with_router(scratch: &Scratch) -> Lab {
    let lab = Lab::fresh(&scratch.edited(HA, |text| text.replace("[hosted.router]\nenabled = false", "")));
    run(&lab, lab.inventory(), &["apply"]).ok();
    lab
}

/// `installer WORDS -i INVENTORY --output json` in the seat.
fn run(lab: &Lab, inventory: &str, words: &[&str]) -> Run {
    let run = lab.installer(&[words, &["-i", inventory, "--output", "json"]].concat());
    println!("{}: exit {} after {:.1?}", words.join(" "), run.status, run.elapsed);
    for event in run
        .stdout
        .lines()
        .filter(|line| line.contains(r#""outcome":"failed""#) || line.contains(r#""severity":"error""#))
    {
        println!("  {event}");
    }
    run
}

/// A host's `/etc/installer/NAME.json`.
fn record(lab: &Lab, host: &str, name: &str) -> serde_json::Value {
    serde_json::from_str(&lab.host(host, &format!("cat /etc/installer/{name}.json")).text()).unwrap()
}

/// Deletes a member's data, and sees etcd try to start without it and give up.
fn lose_etcd_data(lab: &Lab, host: &str) {
    lab.host(host, "systemctl stop etcd; rm -r /var/lib/etcd/member; systemctl start etcd").ok();
    let exited = "(($(systemctl show --value -p NRestarts etcd) > 0))";
    eventually("etcd to exit", || lab.host(host, exited).succeeded().then_some(()));
    lab.host(host, "! test -e /var/lib/etcd/member/wal").ok();
}

fn ready_nodes(lab: &Lab, master: &str) -> Vec<String> {
    let nodes = lab.host(master, "kubectl get nodes --no-headers").text();
    nodes
        .lines()
        .filter(|line| line.contains(" Ready "))
        .map(|line| line.split('.').next().unwrap().to_owned())
        .collect()
}
