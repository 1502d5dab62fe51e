use super::{NODES, expect, preflight, preflight_of};
use crate::support::{HA, Lab, Scratch};

#[test]
fn a_wildcard_on_the_search_domain_stops_apply_unless_it_is_skipped() {
    let lab = Lab::bare(HA);
    lab.dns_set("*.lab.test", "198.18.0.21");
    let run = lab.json("apply", &[]);
    expect(&run, &[&format!("error dns.wildcard-search-domain {NODES}")]);
    run.says("master1.lab.test.lab.test and gets 198.18.0.21, not 198.18.0.11");
    lab.host("master1", "! test -e /etc/installer").ok();
    let skipped = lab.json("preflight", &["--skip-check", "dns.wildcard-search-domain"]);
    expect(&skipped, &[&format!("warning dns.wildcard-search-domain {NODES}")]);
    lab.dns_rm("*.lab.test");
}

#[test]
fn api_names_that_point_at_a_master_or_at_nothing() {
    let (lab, scratch) = (Lab::bare(HA), Scratch::new());
    let inventory =
        scratch.edited(HA, |text| text.replace("port = 8443", "port = 8443\npublic_name = \"public.lab.test\""));
    lab.control(&["dns", "set", "api.lab.test", "198.18.0.10", "198.18.0.11"]).ok();
    expect(&preflight_of(&lab, &inventory), &["error dns.api-name master1", &format!("error dns.api-name {NODES}")]);
    lab.dns_set("api.lab.test", "198.18.0.10");
}

#[test]
fn an_unknown_address_is_judged_by_where_it_leads() {
    let lab = Lab::bare(HA);
    lab.dns_set("api.lab.test", "198.18.0.100");
    lab.host("master2", "ip address add 198.18.0.100/32 dev eth0").ok();
    expect(&preflight(&lab).says("master2.lab.test answered"), &[&format!("error dns.api-name {NODES}")]);
    lab.host("master2", "ip address del 198.18.0.100/32 dev eth0").ok();
    lab.dns_set("api.lab.test", "198.18.0.101");
    lab.host("lb", "ip address add 198.18.0.101/32 dev eth0").ok();
    expect(&preflight(&lab), &[]);
    lab.host("lb", "ip address del 198.18.0.101/32 dev eth0").ok();
    lab.dns_set("api.lab.test", "198.18.0.10");
}

#[test]
fn missing_and_stale_names_are_one_finding_each() {
    let lab = Lab::bare(HA);
    lab.dns_rm("node1.lab.test");
    lab.dns_rm("*.apps.lab.test");
    lab.host("infra1", "cp /etc/hosts /root/hosts; echo 198.18.0.99 master2.lab.test >>/etc/hosts").ok();
    lab.host("node2", "cp /etc/resolv.conf /root/; echo nameserver 127.0.0.53 >/etc/resolv.conf").ok();
    lab.host("infra2", "echo -n infra1.lab.test >/tmp/name; hostname -F /tmp/name").ok();
    let run = preflight(&lab);
    lab.host("infra2", "hostname -F /etc/hostname; rm /tmp/name").ok();
    lab.host("node2", "cat /root/resolv.conf >/etc/resolv.conf").ok();
    lab.host("infra1", "cat /root/hosts >/etc/hosts").ok();
    lab.control(&["dns", "set", "*.apps.lab.test", "198.18.0.21", "198.18.0.22"]).ok();
    lab.dns_set("node1.lab.test", "198.18.0.31");
    expect(
        &run,
        &[
            "error dns.resolver-loop node2",
            "error dns.unresolved node2",
            "error dns.unresolved infra1",
            "error dns.unresolved node1",
            "error dns.hostname infra1 infra2",
            "warning dns.apps-wildcard infra1 infra2 master1 master2 master3 node1",
        ],
    );
}
