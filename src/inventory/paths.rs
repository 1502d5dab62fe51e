//! Makes the inventory's paths absolute, and names a cluster after its file.

use std::path::{Path, PathBuf};

use crate::cluster::Cluster;

/// Every path in the cluster, with the name of its setting.
pub fn all(cluster: &mut Cluster) -> Vec<(String, &mut PathBuf)> {
    let mut optional = vec![
        ("ssh.key".to_owned(), &mut cluster.ssh.key),
        ("artifacts.bundle".to_owned(), &mut cluster.artifacts.bundle),
        ("ca.certificate".to_owned(), &mut cluster.ca.certificate),
        ("ca.key".to_owned(), &mut cluster.ca.key),
        ("site.playbooks".to_owned(), &mut cluster.site.playbooks),
        ("site.templates".to_owned(), &mut cluster.site.templates),
        ("site.rules".to_owned(), &mut cluster.site.rules),
        ("site.releases".to_owned(), &mut cluster.site.releases),
        ("access.htpasswd".to_owned(), &mut cluster.access.htpasswd),
    ];
    optional.extend(cluster.hosted.registry.s3.as_mut().map(|s3| ("hosted.registry.s3.ca".to_owned(), &mut s3.ca)));
    optional.extend(cluster.backups.s3.as_mut().map(|s3| ("backups.s3.ca".to_owned(), &mut s3.ca)));
    let directories = cluster.access.ldap.iter_mut().enumerate();
    optional.extend(directories.map(|(index, ldap)| (format!("access.ldap.{index}.ca"), &mut ldap.ca)));
    let hosts = cluster.hosts.iter_mut().enumerate();
    optional.extend(hosts.map(|(index, host)| (format!("hosts.{index}.ssh.key"), &mut host.ssh.key)));
    optional.extend(cluster.registries.iter_mut().map(|(name, it)| (format!("registries.{name}.ca"), &mut it.ca)));
    let providers = cluster.access.openid.iter_mut().enumerate();
    optional.extend(providers.map(|(index, provider)| (format!("access.openid.{index}.ca"), &mut provider.ca)));
    let mut paths: Vec<_> = optional.into_iter().filter_map(|(name, path)| Some((name, path.as_mut()?))).collect();
    let certificates =
        [("api", &mut cluster.api.certificate), ("hosted.router", &mut cluster.hosted.router.certificate)];
    for (table, files) in certificates.into_iter().filter_map(|(table, files)| Some((table, files.as_mut()?))) {
        let named = [("cert", Some(&mut files.cert)), ("key", Some(&mut files.key)), ("ca", files.ca.as_mut())];
        paths.extend(named.into_iter().filter_map(|(key, path)| Some((format!("{table}.certificate.{key}"), path?))));
    }
    let olm = cluster.catalog.olm.manifests.iter_mut().enumerate();
    paths.extend(olm.map(|(item, path)| (format!("catalog.olm.manifests.{item}"), path)));
    for (index, service) in cluster.catalog.services.iter_mut().enumerate() {
        let table = format!("catalog.services.{index}");
        let manifests = service.manifests.iter_mut().enumerate();
        paths.extend(manifests.map(|(item, path)| (format!("{table}.manifests.{item}"), path)));
        if let Some(helm) = &mut service.helm {
            paths.extend(helm.path.as_mut().map(|path| (format!("{table}.helm.path"), path)));
            let files = helm.values_files.iter_mut().enumerate();
            paths.extend(files.map(|(item, path)| (format!("{table}.helm.values_files.{item}"), path)));
        }
    }
    paths
}

/// A relative path starts from the directory of the file that names it, and `--bundle` from the working directory.
pub fn resolve(cluster: &mut Cluster, bundle: Option<&Path>) {
    let origins = std::mem::take(&mut cluster.origins);
    for (setting, path) in all(cluster) {
        let file = PathBuf::from(origins.of(&setting).unwrap_or_default().file);
        *path = absolute(path, file.parent().unwrap_or(Path::new("")));
    }
    cluster.origins = origins;
    if let Some(bundle) = bundle {
        cluster.artifacts.bundle = Some(absolute(bundle, Path::new("")));
    }
}

/// An empty path stays empty, for validation to report.
pub fn absolute(path: &Path, directory: &Path) -> PathBuf {
    let joined = match (path.strip_prefix("~"), std::env::home_dir()) {
        _ if path.as_os_str().is_empty() => return PathBuf::new(),
        (Ok(rest), Some(home)) => home.join(rest),
        _ => directory.join(path),
    };
    std::path::absolute(&joined).unwrap_or(joined)
}

/// `prod/hosts` and `test/hosts` are different clusters, so such a file takes its directory's name too.
pub fn cluster_name(inventory: &Path) -> String {
    let inventory = absolute(inventory, Path::new(""));
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut name = stem(&inventory);
    if let ("hosts" | "inventory", Some(directory)) = (name.as_str(), inventory.parent()) {
        name = format!("{}-{name}", stem(directory));
    }
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("-").chars().take(63).collect();
    if name.is_empty() { "cluster".to_owned() } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_safe_as_directories() {
        let name = |path| cluster_name(Path::new(path));
        assert_eq!(name("/x/My Site (2).toml"), "my-site-2");
        assert_eq!(name("/x/prod/hosts.ini"), "prod-hosts");
        assert_eq!(name("/x/集群.toml"), "cluster");
    }
}
