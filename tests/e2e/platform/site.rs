//! A second inventory: the site's own certificates and provider, the console, and edits of the first.

use installer::pki::{Ca, LEAF_LIFETIME, Leaf};

use super::users::Provider;
use super::{Cluster, PLATFORM, hosted};

const PASSWORD: &str = "correct-horse-battery";

pub fn the_sites_own_settings_take_effect(cluster: &Cluster) {
    let ca = Ca::generate("site").unwrap();
    cluster.files.write("site-ca.crt", &ca.cert);
    // The second name is the nodes', which must go on getting the cluster's own certificate.
    for (file, names) in [("api.pem", ["k8s.lab.test", "api.lab.test"]), ("apps.pem", ["*.apps.lab.test", "lab.test"])]
    {
        let issued = ca.issue(&Leaf::server("site", names.map(str::to_owned)), LEAF_LIFETIME).unwrap();
        cluster.files.write(file, issued.cert + issued.key.expose());
    }
    let provider = Provider::start(cluster);
    let more = format!(
        r#"
        [api.certificate]
        cert = "api.pem"
        key = "api.pem"
        ca = "site-ca.crt"
        [hosted.router]
        certificate = {{ cert = "apps.pem", key = "apps.pem" }}
        [hosted.registry]
        users = {{ ci = "{PASSWORD}" }}
        password_generation = 1
        [[access.openid]]
        issuer = "{}"
        client_id = "cluster"
        groups_claim = "teams"
        ca = "site-ca.crt"
        [[access.openid]]
        issuer = "{0}/partner"
        client_id = "cluster"
        groups_claim = "teams"
        prefix = ""
        ca = "site-ca.crt""#,
        Provider::ISSUER
    );
    let inventory = cluster.files.edited(PLATFORM, |text| {
        let text = text.replace("enabled = false", &format!("image = \"{}\"", hosted::PUSHED));
        let text =
            text.replace("role = \"edit\"\ngroups = [\"developers\"]", "role = \"view\"\ngroups = [\"oidc:audit\"]");
        text.replace("Good morning", "Good evening") + &more
    });
    let mounted = || cluster.seat("kubectl get secrets -A -o name | grep mounted-").text();
    let password = "kubectl -n installer-registry get secret registry-login -o jsonpath={.data.password} | base64 -d";
    let (before, old_password, old_login) = (mounted(), cluster.seat(password).text(), hosted::nodes_login(cluster));
    let foreseen = cluster.apply(&inventory, &["--dry-run"]).ok().says("upgrade Helm release greeter/greeter");
    let applied = cluster.apply(&inventory, &[]).ok().says("delete RoleBinding team/installer:users:edit");
    for run in [foreseen, applied] {
        assert!(!run.stdout.contains(PASSWORD) && !run.stdout.contains("PRIVATE KEY"));
    }
    cluster.seat("installer kubeconfig -i lab-platform.toml >\"$KUBECONFIG\"; kubectl get nodes").ok();

    let after = mounted();
    assert!(after.lines().count() == 2 && !after.lines().any(|name| before.contains(name)), "{before}\n{after}");

    let curl = "curl -sS -m 5 --cacert site-ca.crt";
    cluster.sees(&format!("{curl} https://greeter.apps.lab.test/"), "Good evening");
    cluster.sees(&format!("{curl} -u ci:{PASSWORD} https://registry.apps.lab.test/v2/_catalog"), "team/web");
    let as_admin = |password: &str| format!("{curl} -u admin:{password} https://registry.apps.lab.test/v2/_catalog");
    cluster.seat(&as_admin(&old_password)).says("UNAUTHORIZED");
    cluster.seat(&as_admin(&format!("$({password})"))).says("team/web");
    assert_ne!(hosted::nodes_login(cluster), old_login);
    cluster.seat("curl -fsS -m 5 --cacert cluster-ca.crt https://api.lab.test:8443/readyz").ok();
    cluster.seat("kubectl auth can-i --as builder --as-group developers -n team get configmaps").exits(1).says("no");

    let with_token = |token: String, path: &str| {
        format!("{curl} -H 'Authorization: Bearer {token}' https://k8s.lab.test:8443/api/v1/namespaces/team/{path}")
    };
    let with = |audience, path| with_token(provider.token("", audience, "audit"), path);
    cluster.sees(&with("cluster", "configmaps"), "\"mine\"");
    cluster.seat(&with("cluster", "secrets")).says(r#"User \"oidc:reader\" cannot list"#);
    cluster.seat(&with("another", "configmaps")).says("Unauthorized");
    let as_partner = |group| with_token(provider.token("/partner", "cluster", group), "configmaps");
    cluster.sees(&as_partner("audit"), r#"User \"reader\" cannot list"#);
    for group in ["oidc:audit", "installer:cluster-admins", "system:masters"] {
        cluster.seat(&as_partner(group)).says("Unauthorized");
    }

    // A stand-in for Headlamp shows the way to it, and what a visitor without a token could get.
    cluster.sees(&format!("{curl} https://console.apps.lab.test/"), "pushed");
    cluster.seat("curl -sS -m 5 http://console.apps.lab.test/").says("404");
    let account = "system:serviceaccount:installer-console:console";
    cluster.seat(&format!("kubectl auth can-i --as {account} -n installer-console list pods")).exits(1).says("no");
    cluster.is_settled(&inventory);
}
