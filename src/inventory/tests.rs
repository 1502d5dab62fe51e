//! The TOML inventory, from text to cluster.

use std::path::Path;

use super::*;

pub const MASTER: &str = "[[hosts]]\nname = 'm'\nroles = ['master']\n";

/// Writes the files into a new directory and loads the first.
pub fn load_files(files: &[(&str, &str)], adjust: impl Fn(&mut Source, &Path)) -> Result<Loaded, BadInput> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
    }
    let mut source = Source::new(directory.path().join(files[0].0));
    adjust(&mut source, directory.path());
    load(&source)
}

pub fn described(findings: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| finding.location.as_ref().map_or(0, |at| at.line);
    findings.iter().map(|finding| format!("{}: {} | {}", line(finding), finding.message, finding.fix)).collect()
}

pub fn mistakes(text: &str) -> Vec<String> {
    load_files(&[("a.toml", text)], |_, _| ()).err().map_or(Vec::new(), |bad| described(&bad.0))
}

#[track_caller]
pub fn assert_starts(found: &[String], expected: &[&str]) {
    let same = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.starts_with(b));
    assert!(same, "found {found:#?}\nexpected {expected:#?}");
}

#[test]
fn every_example_loads() {
    for entry in fs_err::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/inventories")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            let loaded = load(&Source::new(&path)).unwrap_or_else(|bad| panic!("{path:?}: {bad}"));
            assert_eq!(loaded.findings, [], "{path:?}");
        }
    }
}

#[test]
fn all_mistakes_come_at_once_and_none_follows_from_another() {
    let text = "[api]\nprot = 1\nport = 70000\n[network]\npods = '10.0.0/8'\nservices = '172.30.0.1/16'\n\
                [[hosts]]\nname = 'a_b'\nrole = ['master']\n\
                [[hosts]]\nname = 'b'\nroles = ['nod']\naddress = '1.2.3'\nssh.password = 12345\n\
                [[hosts]]\nname = 'B'\nroles = 'node'\nuser = 'x'\n";
    assert_starts(
        &mistakes(text),
        &[
            "2: unknown key `prot` in `api` | Did you mean `port`?",
            "3: `api.port` cannot be 70000",
            "5: `network.pods` is `10.0.0/8`, which is not an IPv4 range",
            "6: `network.services` is 172.30.0.1/16, which is not the start of its range | Did you mean `172.30.0.0/16`?",
            "8: `hosts.name` is `a_b`, which is not a DNS name",
            "9: unknown key `role` in `hosts` | Did you mean `roles`?",
            "12: `hosts.roles` cannot be `nod` | Did you mean `node`?",
            "13: `hosts.address` is `1.2.3`",
            "14: `hosts.ssh.password` is a number, but must be text",
            "16: two hosts have the name b",
            "17: `hosts.roles` is text, but must be a list",
            "18: unknown key `user` in `hosts` | It belongs under `ssh`.",
        ],
    );
}

#[test]
fn each_rule_is_reported_on_its_line() {
    let service = "[[catalog.services]]\nmanifests = ['a.toml']\n";
    for (text, expected) in [
        ("version = 2\nfuture = 1", "1: the file has format version 2"),
        ("name = '../x'", "1: `name` cannot be `../x`"),
        ("kubernetes.version = 1.30", "1: `kubernetes.version` is `1.30`, which"),
        ("kubernetes.version = '1.34.x'", "1: `kubernetes.version` is `1.34.x`, which"),
        ("kubernetes.etcd_flags.'--a' = 'b'", "1: `kubernetes.etcd_flags.--a` is not a flag's name"),
        ("kubernetes.etcd_flags.cors = \"b\\nc\"", "1: `kubernetes.etcd_flags.cors` holds a line break"),
        ("api.port = 2379", "1: `api.port` is 2379, on which etcd listens"),
        ("api.master_port = 1", "1: `api.master_port` is 1, but there is no balancer"),
        ("api.name = 'https://a'", "1: `api.name` is `https://a`, which is not a DNS name | Write the name alone"),
        ("network.node_prefix = 9", "1: `network.node_prefix` is 9, so one node's share"),
        ("network.provider = 'none'", "1: `network.provider` is \"none\", but no service"),
        ("artifacts.helm_url = 'get.helm.sh'", "1: `artifacts.helm_url` is not an HTTP URL"),
        ("proxy.http = 'me:hunter2@proxy'", "1: `proxy.http` is not an HTTP URL"),
        ("registries.'a/b'.mirrors = []", "1: `registries.a/b` is not a registry's name"),
        ("registries.a.mirrors = ['http://me:hunter2@b']", "1: `registries.a.mirrors` has a login in its URL"),
        ("ssh.user = '-oProxyCommand=x'", "1: `ssh.user` cannot be"),
        ("ssh.password = hunter2", "1: this is not valid TOML"),
        ("site.rules = 'nowhere'", "1: `site.rules` names /"),
        ("[[hosts]]\nname = 'n'", "1: `hosts.roles` is missing"),
        ("[[hosts]]\nname = 'n'\nroles = ['node']\ntaints = ['a=b']", "4: `hosts.taints` cannot hold `a=b`"),
        (
            "[[hosts]]\nname = 'n'\nroles = ['nfs']\nkubelet.maxPods = 9",
            "4: `hosts.kubelet` is set on n, which runs no",
        ),
        ("[[hosts]]\nname = 'n'\nroles = ['node']\nlabels.a = 'b c'", "4: `a=b c` is not a valid label"),
        (&format!("{service}name = 'a'\nneeds = ['a']"), "4: `catalog.services.needs` forms a cycle"),
        (&format!("{service}name = 'a'\nneeds = ['b']"), "4: `catalog.services.needs` names `b`, which is no"),
    ] {
        let found = mistakes(&format!("{text}\n{MASTER}"));
        assert_starts(&found, &[expected]);
        assert!(!found[0].contains("hunter2"));
    }
    assert_starts(&mistakes(""), &["0: the inventory has no hosts"]);
}

#[test]
fn mistakes_in_teams_logins_and_add_ons_are_reported_on_their_line() {
    let ldap = "[[access.ldap]]\nusers = 'dc=a'\n";
    for (text, expected) in [
        ("[[teams]]\nname = 'kube-system'", "2: `teams.name` is the cluster's own namespace"),
        ("[[teams]]\nname = 'a'\n[[teams]]\nname = 'a'", "4: `teams.name` is the cluster's own namespace, or another"),
        (
            "[[teams]]\nname = 'a'\nquota.memroy = '1Gi'",
            "3: `teams.quota.memroy` is not a resource | Did you mean `memory`?",
        ),
        ("[[teams]]\nname = 'a'\nquota.cpu = 'many'", "3: `teams.quota.cpu` is not a quantity"),
        (
            "[[teams]]\nname = 'a'\ndefault_requests.cpu = '2'\ndefault_limits.cpu = '500m'",
            "3: `teams.default_requests.cpu` is above the default limit",
        ),
        ("access.password_hashes.'system:admin' = '{SHA}hunter2='", "1: `system:admin` cannot be a user's name"),
        (&format!("{ldap}url = 'https://a'"), "3: `access.ldap.url` cannot be used"),
        (&format!("{ldap}url = 'ldap://a'\nbind_password = 'hunter2'"), "4: `access.ldap.bind_password` cannot be"),
        (&format!("{ldap}url = 'ldap://a'\nname = 'system'"), "4: `access.ldap.name` cannot be a prefix"),
        (&format!("{ldap}url = 'ldap://a'\nuser_filter = '(a=b'"), "4: `access.ldap.user_filter` cannot be used"),
        ("[access.github]\nclient_id = 'a'\nclient_secret = 'hunter2'\nmembers = ['a/']", "4: `access.github.members`"),
        ("[hosted.registry.s3]\nbucket = 'a'\nendpoint = 'https://me:hunter2@a'", "3: `hosted.registry.s3.endpoint`"),
        ("hosted.local-storage.directory = '/var/lib/kubelet/v'", "1: `hosted.local-storage.directory` cannot hold"),
        ("hosted.metallb.enabled = true", "1: `hosted.metallb.enabled` is true, but it has no addresses"),
        ("network.load_balancer_addresses = ['192.0.2.9-192.0.2.8']", "1: `network.load_balancer_addresses` has `192"),
        ("network.load_balancer_addresses = ['192.0.2.0/28']", "1: `network.load_balancer_addresses` has 192.0.2.0"),
        ("network.open_ports = ['9100/icmp']", "1: `network.open_ports` has an item that is not a port"),
        ("kubernetes.audit_rules = [{ level = 'All' }]", "1: `kubernetes.audit_rules` has a rule without a known"),
        ("kubernetes.admission.EventRateLimit.limits = []", "1: `kubernetes.admission.EventRateLimit` configures a"),
    ] {
        let site = "[apps]\ndomain = 'a.test'\n[[hosts]]\nname = '192.0.2.1'\nroles = ['master', 'infra']";
        let found = mistakes(&format!("{text}\n{site}"));
        assert_starts(&found, &[expected]);
        assert!(!found[0].contains("hunter2"));
    }
}

#[test]
fn a_secret_comes_from_a_file_or_the_environment_and_the_last_settings_win() {
    let password = |reference: &str| {
        let (site, last) = (format!("ssh.password = 'first'\n{MASTER}"), format!("\nssh.password = {reference}"));
        let files = [
            ("site.toml", site.as_str()),
            ("a.toml", "ssh.password = { env = 'INSTALLER_NEVER_READ' }"),
            ("ci/b.toml", &last),
            ("ci/saved", "\u{feff}hunter2 \r\n \r\n"),
            ("ci/empty", "\n"),
            ("ci/long", "hunter2\nmore"),
        ];
        let loaded = load_files(&files, |source, at| source.settings = vec![at.join("a.toml"), at.join("ci/b.toml")]);
        loaded.map(|it| it.cluster.ssh.password.unwrap().expose().to_owned()).map_err(|it| described(&it.0).concat())
    };
    assert_eq!(password("{ file = 'saved' }").unwrap(), "hunter2");
    assert_eq!(password("{ env = 'PATH' }").unwrap(), std::env::var("PATH").unwrap());
    for (reference, why) in [
        ("{ env = 'INSTALLER_UNSET' }", "`INSTALLER_UNSET`, which is not set"),
        ("{ file = 'absent' }", "ci/absent"),
        ("{ file = 'empty' }", "which is empty"),
        ("{ file = 'long' }", "which has several lines"),
        ("{ vault = 'hunter2' }", "neither one variable nor one file"),
    ] {
        let mistake = password(reference).unwrap_err();
        assert!(mistake.starts_with("2: `ssh.password`") && mistake.contains(why), "{mistake}");
        assert!(!mistake.contains("hunter2"));
    }
}

#[test]
fn scheduled_backups_need_one_destination_and_a_public_key() {
    let key = "recipients = ['ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA+E1Q1rXQ3Ew95VTZIzgcmXal56AN2Ob13TNulZxRq/']";
    let mistakes = |table: &str| {
        let loaded = load_files(&[("site.toml", &format!("{MASTER}[backups]\n{table}"))], |_, _| ());
        loaded.err().map(|mistakes| described(&mistakes.0).concat()).unwrap_or_default()
    };
    assert_eq!(mistakes(&format!("{key}\ndirectory = '/mnt/backups'")), "");
    assert!(mistakes(key).contains("nowhere to go") && mistakes("s3.bucket = 'a'").contains("always encrypted"));
    assert!(mistakes(&format!("{key}\ndirectory = '/a'\ns3.bucket = 'a'")).contains("cannot be used with"));
    let private = mistakes("recipients = ['AGE-SECRET-KEY-1HUSH']\ndirectory = '/a'");
    assert!(private.contains("it is a private key") && !private.contains("HUSH"));
}

#[test]
fn settings_merge_and_each_path_starts_from_its_own_file() {
    let inventory = "[kubernetes]\nversion = 1.33\netcd_flags.max-wals = 1\n[ssh]\nkey = 'id'\n\
                     [[hosts]]\nname = 'M.Example.com.'\nroles = ['master']\n[[hosts]]\nname = '192.0.2.1'\nroles = ['node']";
    let files =
        [("Site 1.toml", inventory), ("more/s.toml", "kubernetes.etcd_flags.pre-vote = true\nsite.rules = 's.toml'")];
    let cluster =
        load_files(&files, |source, directory| source.settings = vec![directory.join("more/s.toml")]).unwrap().cluster;
    assert_eq!((cluster.name.as_str(), cluster.kubernetes.version.as_str()), ("site-1", "1.33.13"));
    assert_eq!(
        cluster.kubernetes.etcd_flags,
        [("max-wals".into(), "1".into()), ("pre-vote".into(), "true".into())].into()
    );
    assert_eq!(cluster.site.rules.unwrap(), cluster.ssh.key.unwrap().with_file_name("more/s.toml"));
    assert_eq!(cluster.hosts[0].name, "m.example.com");
    assert_eq!(cluster.hosts[1].address, Some([192, 0, 2, 1].into()));
    assert_eq!(cluster.origins.of("hosts.1.roles").unwrap().line, 11);
}

#[test]
fn settings_merge_hosts_by_name() {
    let settings = "hosts = [{ name = 'M', ssh.port = 2 }, { name = 'n', roles = ['node'] }, { name = 'x' }]";
    let files = [("a.toml", MASTER), ("s.toml", settings)];
    let loaded = load_files(&files, |source, directory| source.settings = vec![directory.join("s.toml")]).unwrap();
    let hosts: Vec<_> = loaded.cluster.hosts.iter().map(|host| (host.name.as_str(), host.ssh.port)).collect();
    assert_eq!(hosts, [("m", Some(2)), ("n", None)]);
    assert_starts(&described(&loaded.findings), &["1: the settings for x are unused"]);
}

#[test]
fn a_hosts_kubelet_fields_lie_over_the_clusters_and_survive_conversion() {
    let inventory = "[kubernetes.kubelet]\nmaxPods = 50\nsystemReserved = { cpu = '1', memory = '1Gi' }\n\
                     [[hosts]]\nname = 'm'\nroles = ['master']\nkubelet.evictionHard = {}\n\
                     [[hosts]]\nname = 'n'\nroles = ['node']\nkubelet.systemReserved.cpu = '2'";
    let files = [("a.toml", inventory), ("s.toml", "[[hosts]]\nname = 'n'\nkubelet.maxPods = 60")];
    let read =
        load_files(&files, |source, directory| source.settings = vec![directory.join("s.toml")]).unwrap().cluster;
    let converted = load_files(&[("b.toml", &convert::to_toml(&read, None, None))], |_, _| ()).unwrap().cluster;
    for cluster in [read, converted] {
        let fields: Vec<Value> = cluster.hosts.iter().map(|host| cluster.kubelet_for(host).into()).collect();
        let expected = serde_json::json!([
            {"maxPods": 50, "systemReserved": {"cpu": "1", "memory": "1Gi"}, "evictionHard": {}},
            {"maxPods": 60, "systemReserved": {"cpu": "2", "memory": "1Gi"}},
        ]);
        assert_eq!(Value::from(fields), expected);
    }
}
