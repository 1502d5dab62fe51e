//! How long a large inventory takes.

use std::time::Instant;

use super::installer;

const HOSTS: usize = 5000;

#[test]
#[ignore = "benchmark: cargo test --release --test e2e bench_five_thousand_hosts -- --ignored --nocapture"]
fn bench_five_thousand_hosts() {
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
    let folder = tempfile::tempdir().unwrap();
    let (ini, toml) = (folder.path().join("large.ini"), folder.path().join("large.toml"));
    fs_err::write(&ini, text).unwrap();
    fs_err::write(&toml, installer("inventory convert -i", &ini).ok()).unwrap();
    assert!(installer("inventory check -i", &toml).ok().contains(&format!("{HOSTS} hosts")));
    for (form, path) in [("INI", &ini), ("TOML", &toml)] {
        for command in ["inventory check -i", "plan -i", "plan --format json -i"] {
            let mut times = [(); 5].map(|()| {
                let start = Instant::now();
                installer(command, path).ok();
                start.elapsed()
            });
            times.sort();
            println!("{HOSTS} hosts, {form}, {command}: median of five {} ms", times[2].as_millis());
        }
    }
}
