//! The lab's `lb` host plays a balancer of the user's own, which the inventory does not list.

use installer::text::quote;

use super::{NODES, expect, preflight_of};
use crate::support::{HA, Lab, Run, Scratch};

const MASTERS: &str = "master1 master2 master3";
const ALL: [u8; 3] = [11, 12, 13];

fn without(text: String, hosts: &[&str]) -> String {
    let tables =
        text.split("\n\n").filter(|table| !hosts.iter().any(|host| table.contains(&format!("name = \"{host}"))));
    tables.collect::<Vec<_>>().join("\n\n")
}

/// Runs `action` while HAProxy has these lines and backends. It is unpacked, not installed, so the host stays bare.
fn with_haproxy<T>(lab: &Lab, lines: &str, backends: &[u8], action: impl FnOnce() -> T) -> T {
    let servers = backends
        .iter()
        .map(|last| format!("server m{last} 198.18.0.{last}:8443 check check-ssl verify none inter 300ms\n"));
    let config = format!(
        "listen api\nmode tcp\ntimeout connect 1s\ntimeout client 9s\ntimeout server 9s\noption httpchk GET /readyz\n{lines}\n{}",
        servers.collect::<String>()
    );
    let start = format!(
        "mkdir -p /root/own/partial; cd /root/own
        [ -d usr ] || {{ apt-get install -qq -d --no-install-recommends -o Dir::Cache::archives=$PWD haproxy; for deb in *.deb; do dpkg -x $deb .; done; }}
        printf %s {} >own.cfg
        systemd-run -q --unit=own -p Type=notify -E LD_LIBRARY_PATH=$(echo $PWD/usr/lib/*-linux-gnu) $PWD/usr/sbin/haproxy -Ws -f $PWD/own.cfg",
        quote(config)
    );
    lab.host("lb", &start).ok();
    let result = action();
    lab.host("lb", "systemctl stop own").ok();
    result
}

fn preflight_through(lab: &Lab, lines: &str, backends: &[u8]) -> Run {
    let scratch = Scratch::new();
    let inventory = scratch.edited(HA, |text| without(text, &["lb."]));
    with_haproxy(lab, lines, backends, || preflight_of(lab, &inventory))
}

#[test]
fn a_good_one_passes() {
    expect(&preflight_through(&Lab::bare(HA), "bind :8443", &ALL), &[]);
}

#[test]
fn a_sticky_one_passes_with_only_masters_and_one_session_each() {
    let (lab, scratch) = (Lab::bare(HA), Scratch::new());
    let inventory =
        scratch.edited(HA, |text| without(text, &["lb.", "infra", "node"]).replace("domain = \"apps", "# "));
    let sshd = |script: &str| {
        MASTERS.split(' ').for_each(|host| drop(lab.host(host, &format!("{script}; systemctl restart ssh")).ok()))
    };
    sshd("printf 'MaxSessions 1\nAllowTcpForwarding no\n' >/etc/ssh/sshd_config.d/00-strict.conf");
    let run = with_haproxy(&lab, "bind :8443\nbalance source", &ALL, || preflight_of(&lab, &inventory));
    sshd("rm /etc/ssh/sshd_config.d/00-strict.conf");
    expect(&run, &[]);
    assert!(run.findings().iter().all(|finding| !finding.id.as_str().starts_with("lb.")), "{run}");
}

#[test]
fn on_the_wrong_port() {
    let run = preflight_through(&Lab::bare(HA), "bind :443", &ALL).says("on port 443, not at api.lab.test:8443");
    expect(&run, &[&format!("error lb.endpoint {NODES}")]);
}

#[test]
fn with_a_backend_missing() {
    expect(&preflight_through(&Lab::bare(HA), "bind :8443", &[11, 13]), &["error lb.backend-missing master2"]);
}

#[test]
fn ending_tls() {
    let lab = Lab::bare(HA);
    let made = rcgen::generate_simple_self_signed(["api.lab.test".to_owned()]).unwrap();
    lab.host("lb", &format!("printf %s {} >/root/own.pem", quote(made.cert.pem() + &made.signing_key.serialize_pem())))
        .ok();
    let run = preflight_through(&lab, "bind :8443 ssl crt /root/own.pem\ndefault-server ssl", &ALL);
    expect(&run, &[&format!("error lb.tls-terminated {MASTERS}")]);
}

#[test]
fn turning_one_host_away() {
    let lines = "bind :8443\ntcp-request connection reject if { src 198.18.0.32 }";
    expect(&preflight_through(&Lab::bare(HA), lines, &ALL), &["error lb.endpoint node2"]);
}

#[test]
#[ignore = "slow: waits out the health checks"]
fn whose_health_checks_cannot_pass_is_unknown() {
    let run = preflight_through(&Lab::bare(HA), "bind :8443\nhttp-check expect status 204", &ALL).says("unknown");
    expect(&run, &[&format!("warning lb.backend-missing {MASTERS}")]);
}
