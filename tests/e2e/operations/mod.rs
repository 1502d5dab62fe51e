//! A cluster's later life: scaling, certificates, backup and restore, upgrade and reset.

mod rescue;
mod scale;
mod upgrade;

use crate::support::{Lab, Run};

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

fn ready_nodes(lab: &Lab, master: &str) -> Vec<String> {
    let nodes = lab.host(master, "kubectl get nodes --no-headers").text();
    nodes
        .lines()
        .filter(|line| line.contains(" Ready "))
        .map(|line| line.split('.').next().unwrap().to_owned())
        .collect()
}
