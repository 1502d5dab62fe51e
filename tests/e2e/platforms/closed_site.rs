//! A site whose hosts reach packages and images only through a proxy with a password, or a mirror with a private CA.

use installer::pki::{Ca, LEAF_LIFETIME, Leaf};

use crate::support::{Lab, Scratch, eventually};

const HOST: &str = "version = 1\nssh.user = 'root'\n\
    [[hosts]]\nname = 'one.lab.test'\naddress = '198.18.0.11'\nroles = ['master', 'node']\n";
const GATEWAY: &str = "[[hosts]]\nname = 'gateway.lab.test'\naddress = '198.18.0.12'\nroles = ['node']\n";

/// No name under `outside.test` resolves.
const SETTINGS: &str = r#"
[proxy]
http = "http://me:pr0xy%24ecret@gateway.lab.test:3128"
no_proxy = ["gateway.lab.test"]

[registries."registry.outside.test"]
mirrors = ["http://registry.outside.test"]

[registries."private.outside.test"]
mirrors = ["https://gateway.lab.test:5443"]
ca = "ca.pem"
username = "me"
password = "m1rror-secret"
"#;

/// HAProxy plays both, in front of the lab's real registry and package repository.
const GATEWAY_CONFIG: &str = r#"
defaults
  mode http
  timeout connect 5s
  timeout client 1m
  timeout server 1m
userlist users
  user me insecure-password m1rror-secret
listen mirror
  bind :5443 ssl crt /etc/haproxy/mirror.pem
  http-request auth unless { http_auth(users) }
  server hub HUB:5000
listen proxy
  bind :3128
  http-request deny unless { req.hdr(proxy-authorization),word(2,' '),b64dec -m str 'me:pr0xy$ecret' }
  http-request set-uri %[pathq]
  use-server registry if { path_beg /v2 }
  server packages HUB:3142
  server registry HUB:5000 weight 0
"#;

fn start_gateway(lab: &Lab, scratch: &Scratch) {
    let ca = Ca::generate("site").unwrap();
    let mirror = ca.issue(&Leaf::server("mirror", ["gateway.lab.test".to_owned()]), LEAF_LIFETIME).unwrap();
    scratch.write("ca.pem", &ca.cert);
    lab.apt_install("gateway", "haproxy");
    let (pem, config) = (format!("{}{}", mirror.cert, mirror.key.expose()), GATEWAY_CONFIG.replace("HUB", &lab.hub()));
    let [pem, config] = [pem, config].map(installer::text::quote);
    let script =
        format!("cd /etc/haproxy; echo {pem} >mirror.pem; echo {config} >haproxy.cfg; systemctl restart haproxy");
    lab.host("gateway", &script).ok();
}

#[test]
#[ignore = "slow: a whole install"]
fn a_closed_site_installs_from_its_own_bundle_and_pulls_through_its_proxy_and_mirror() {
    let scratch = Scratch::new();
    let lab = Lab::fresh(&scratch.write("lab.toml", format!("{HOST}{GATEWAY}")));
    start_gateway(&lab, &scratch);
    let hub = lab.hub();
    lab.host("one", &format!("grep -rl {hub} /etc/apt | xargs sed -i s/{hub}:3142/packages.outside.test/")).ok();
    let (inventory, bundle) = (scratch.write("site.toml", format!("{HOST}{SETTINGS}")), scratch.path("site.bundle"));
    let private = "private.outside.test/library/busybox:1.37.0";
    lab.installer(&["bundle", "-i", &inventory, "-o", &bundle, "--image", private]).ok().says("OS package nftables");
    let apply = || lab.installer(&["apply", "-i", &inventory, "--bundle", &bundle, "--output", "json"]);

    let file = std::fs::File::options().write(true).open(&bundle).unwrap();
    let length = file.metadata().unwrap().len();
    file.set_len(length - 1024).unwrap();
    assert!(format!("{:?}", apply().exits(3).finding("artifact.unavailable")).contains("cut short"));
    lab.host("one", "test ! -e /etc/installer").ok();
    file.set_len(length).unwrap();

    let install = apply().ok();
    lab.seat(&format!("installer kubeconfig -i {inventory} >$KUBECONFIG")).ok();
    let run = |pod: &str, image: &str, policy: &str| {
        let start = format!("kubectl run {pod} --image={image} --image-pull-policy={policy} --restart=Never -- true");
        eventually("the default service account", || lab.seat(&start).succeeded().then_some(()));
        lab.seat(&format!(
            "kubectl wait pod/{pod} --for=jsonpath={{.status.phase}}=Succeeded --timeout=40s || ! kubectl describe pod/{pod}"
        ))
        .ok();
    };
    run("bundled", private, "Never");
    run("mirrored", private, "Always");
    run("proxied", "registry.outside.test/library/busybox:1.37.0", "Always");

    let secrets = "-e m1rror-secret -e pr0xy";
    assert!(!install.stdout.contains("m1rror-secret") && !install.stdout.contains("pr0xy"));
    lab.seat(&format!("grep -r {secrets} \"$INSTALLER_STATE_DIR\"")).exits(1);
    let public = "find /etc -type f -perm /044 -exec cat {} +; systemctl show containerd; journalctl";
    lab.host("one", &format!("grep -a {secrets} < <({public})")).exits(1);

    scratch.write("site.toml", format!("{HOST}{}", SETTINGS.replace("registry.outside", "other.outside")));
    apply().ok();
    lab.host("one", "cd /etc/containerd/certs.d; test -e other.outside.test -a ! -e registry.outside.test").ok();
}
