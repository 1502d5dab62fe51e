//! How long a large inventory takes.

use crate::measure::Figures;
use crate::support::{Scratch, installer};

const HOSTS: usize = 5000;

pub fn run() {
    let node = |n: usize| {
        let variables = format!(
            "openshift_ip=198.18.{}.{} openshift_node_labels=\"{{'rack': 'r{}'}}\"",
            n / 250,
            n % 250 + 1,
            n / 40
        );
        format!("node{n}.example.com openshift_node_group_name=node-config-compute {variables}\n")
    };
    let text = format!(
        "[all:vars]\nansible_user={{{{ login | default('root') }}}}\nosm_cluster_network_cidr=10.0.0.0/10\n\
         [masters]\nmaster[1:3].example.com\n[lb]\nlb.example.com\n[nodes]\n{}",
        (4..HOSTS).map(node).collect::<String>()
    );
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let on = |path: &str, command: &str| installer(&command.split(' ').chain(["-i", path]).collect::<Vec<_>>()).ok();
    let ini = scratch.write("large.ini", text);
    let toml = scratch.write("large.toml", on(&ini, "inventory convert").stdout);
    on(&toml, "inventory check").says(&format!("{HOSTS} hosts"));
    for (form, path) in [("INI", &ini), ("TOML", &toml)] {
        for command in ["inventory check", "plan", "plan --format json"] {
            (0..5).for_each(|_| figures.time(&format!("{form}, {command}"), on(path, command).elapsed));
        }
    }
    figures.print();
}
