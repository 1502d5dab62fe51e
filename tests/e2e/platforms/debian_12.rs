//! Hosts with an older systemd, nft and HAProxy.

use crate::install::inventory;
use crate::support::{Lab, Scratch};

#[test]
#[ignore = "slow: builds a second disk"]
fn a_cluster_is_installed_on_debian_12_from_a_given_bundle() {
    let (scratch, bundle) = (Scratch::new(), Lab::bundle_for("1.34.3", &["--os", "debian-12"]));
    let hosts = [("m1", "master load-balancer"), ("n1", "infra")];
    let site = scratch.write("site.toml", inventory("apps.domain = 'apps.lab.test'", &hosts));
    let lab = Lab::fresh_with(&site, &["--os", "debian-12", "--bundle", &bundle]);
    assert_eq!(lab.seat("echo $INSTALLER_BUNDLE").text(), bundle);
    lab.json("apply", &[]).ok();
    assert_eq!(lab.kubectl(&["get", "nodes", "-o", "wide"]).text().matches("Debian GNU/Linux 12").count(), 2);
    lab.json("status", &["--check"]).ok();
}
