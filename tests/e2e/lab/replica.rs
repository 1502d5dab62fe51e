//! Replicas of sites that look nothing like the examples.

use crate::support::{Lab, Scratch};

const SITE: &str = r#"
version = 1
api = {name = "api.site.test", port = 6443}
apps = {domain = "apps.site.test"}
ssh = {user = "deploy", key = "/keys/absent", args = ["-J", "bastion.site.test"]}

[[hosts]]
name = "one.site.test"
address = "10.1.0.1"
roles = ["master", "etcd"]
ssh = {host = "203.0.113.7", port = 2222, key = "/keys/another", args = ["-o", "ProxyCommand=false"]}

[[hosts]]
name = "two"
roles = ["master"]
ssh = {host = "192.168.7.255", user = "ec2-user"}

[[hosts]]
name = "three.site.test"
roles = ["infra"]
"#;

#[test]
fn has_the_sites_names_addresses_and_logins() {
    let scratch = Scratch::new();
    let lab = Lab::bare(&scratch.write("site.toml", SITE));
    let describe = "'echo $USER $(sudo id -un) $(hostname) $(hostname -I)'";
    for (login, expected) in [
        ("-p 2222 deploy@203.0.113.7", "deploy root one.site.test 10.1.0.1"),
        ("ec2-user@192.168.7.255", "ec2-user root two 192.168.7.255"),
        ("deploy@three.site.test", "deploy root three.site.test 198.18.0.11"),
    ] {
        assert_eq!(lab.seat(&format!("ssh -o BatchMode=yes {login} {describe}")).text(), expected);
    }
    lab.host("three", ": </dev/tcp/one/2222; : </dev/tcp/192.168.7.255/22").ok();
    assert_eq!(lab.host("two", "getent hosts x.apps.site.test | cut -d' ' -f1").text(), "198.18.0.11");
}

#[test]
fn stands_in_for_the_sites_balancer() {
    let scratch = Scratch::new();
    let mut lab = Lab::bare(&scratch.write("site.toml", SITE));
    lab.discard();
    lab.control(&["status"]).ok().says("stands in for the site's own");
    let answers =
        || lab.host("three", "for _ in 1 2 3 4; do head -1 </dev/tcp/api.site.test/6443; done | sort -u | xargs");
    for master in ["one", "two"] {
        lab.apt_install(master, "busybox");
        lab.host(
            master,
            "systemd-run busybox nc -ll -p 6443 -e hostname -s; until ss -ltn | grep -q :6443; do sleep 0.1; done",
        )
        .ok();
    }
    assert_eq!(answers().text(), "one two");
    lab.control(&["stop", "one"]).ok();
    assert_eq!(answers().text(), "two");
}
