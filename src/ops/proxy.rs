//! The proxy that a host's package manager and container runtime use. Kubernetes itself uses none.

use indexmap::IndexSet;

use super::Layout;
use crate::cluster::Cluster;

/// The environment, in both cases of letters, as programs differ in which they read.
pub fn variables(cluster: &Cluster, layout: &Layout) -> Vec<(String, String)> {
    let proxy = &cluster.proxy;
    if proxy.http.is_none() && proxy.https.is_none() {
        return Vec::new();
    }
    let direct = Some(no_proxy(cluster, layout));
    [("http_proxy", &proxy.http), ("https_proxy", &proxy.https), ("no_proxy", &direct)]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.as_ref()?)))
        .flat_map(|(name, value)| [(name.to_owned(), value.clone()), (name.to_uppercase(), value.clone())])
        .collect()
}

/// The same, as `NAME=VALUE`.
pub fn assignments(cluster: &Cluster, layout: &Layout) -> Vec<String> {
    variables(cluster, layout).into_iter().map(|(name, value)| format!("{name}={value}")).collect()
}

/// For systemd's `EnvironmentFile`.
pub fn environment_file(variables: &[(String, String)]) -> String {
    let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"");
    variables.iter().map(|(name, value)| format!("{name}=\"{}\"\n", escaped(value))).collect()
}

/// Each address is listed besides the ranges, as apt and older curls understand no range.
fn no_proxy(cluster: &Cluster, layout: &Layout) -> String {
    let (network, api) = (&cluster.network, &cluster.api);
    let mut direct: IndexSet<String> = ["localhost", "127.0.0.1", "::1", ".svc"].map(str::to_owned).into();
    direct.extend([&network.domain].into_iter().chain(&cluster.apps.domain).map(|domain| format!(".{domain}")));
    direct.extend([network.pods.to_string(), network.services.to_string(), network.api_service_address().to_string()]);
    direct.extend(api.name.iter().chain(&api.public_name).chain(&api.extra_names).cloned());
    direct.extend(layout.members.iter().flat_map(|(name, member)| [name.clone(), member.address.to_string()]));
    direct.extend(cluster.proxy.no_proxy.iter().cloned());
    Vec::from_iter(direct).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_the_cluster_goes_to_the_proxy() {
        let inventory = r#"
            api = { name = "api.test", public_name = "k8s.test", extra_names = ["192.0.2.9"] }
            apps.domain = "apps.test"
            proxy = { https = 'http://me:a"b@proxy.test:3128', no_proxy = [".corp.test", "localhost"] }
            hosts = [{ name = "one.test", address = "192.0.2.1", roles = ["master"] }]"#;
        let mut cluster: Cluster = toml::from_str(inventory).unwrap();
        let layout = Layout::decide(&cluster, &Default::default(), None, None).unwrap();
        let set = variables(&cluster, &layout);
        assert_eq!(environment_file(&set[1..2]), "HTTPS_PROXY=\"http://me:a\\\"b@proxy.test:3128\"\n");
        assert_eq!(
            set[2].1,
            "localhost,127.0.0.1,::1,.svc,.cluster.local,.apps.test,10.128.0.0/14,172.30.0.0/16,172.30.0.1,\
             api.test,k8s.test,192.0.2.9,one.test,192.0.2.1,.corp.test"
        );
        cluster.proxy.https = None;
        assert_eq!(variables(&cluster, &layout), []);
    }
}
