//! The add-ons.

use super::{names, s3};
use crate::cluster::{AddOn, Cluster, ROUTER_PORTS, Role};
use crate::inventory::draft::Problems;

pub fn check(cluster: &Cluster, problems: &mut Problems) {
    for add_on in AddOn::all() {
        let path = format!("hosted.{}", add_on.name);
        if cluster.hosted.enabled(add_on) == Some(true) && !cluster.has(add_on) {
            let (lack, fix) = match add_on {
                _ if add_on.needs_router() && !cluster.can_route() => (
                    "there is no infra node or no apps domain",
                    "Set `apps.domain`, and give a host the role \"infra\".",
                ),
                it if it == AddOn::LOGIN => {
                    ("nobody could log in", "Set `htpasswd`, `ldap` or `github` in `[access]`.")
                }
                it if it == AddOn::METALLB => ("it has no addresses", "Set `network.load_balancer_addresses`."),
                _ => ("there is not exactly one NFS server", "Give one host the role \"nfs\"."),
            };
            problems.bad_value(&format!("{path}.enabled"), format!("is true, but {lack}"), fix);
        }
        for image in add_on.images {
            if cluster.hosted.own_image(image).is_some_and(|it| it.parse::<crate::artifacts::Reference>().is_err()) {
                problems.bad_value(
                    &format!("{path}.{}", image.key),
                    "is not an image's name",
                    "Write `registry/name:tag`.",
                );
            }
        }
    }
    let directory = cluster.hosted.local_storage.directory();
    let is_the_systems = ["/", "/var", "/var/lib", "/opt", "/mnt", "/srv", "/home", "/usr", "/etc", "/tmp"]
        .contains(&directory.trim_end_matches('/'));
    let is_wiped = ["kubelet", "containerd", "etcd", "installer"]
        .iter()
        .any(|name| format!("{directory}/").starts_with(&format!("/var/lib/{name}/")));
    if !names::is_plain_directory(directory) || directory.len() < 2 || is_the_systems || is_wiped {
        let fix = "Name a directory for the volumes alone, such as \"/mnt/volumes\". It is closed to all but root.";
        problems.bad_value("hosted.local-storage.directory", "cannot hold the volumes", fix);
    }
    if let Some(bucket) = &cluster.hosted.registry.s3 {
        s3::check(bucket, "hosted.registry.s3", problems);
        if cluster.hosted.registry.volume.is_some() {
            let fix = "Take out `hosted.registry.volume`, or this table.";
            problems.bad_value("hosted.registry.s3.bucket", "cannot be used", fix);
        }
    }
    for host in cluster.hosts.iter().filter(|host| host.has(Role::Infra) && cluster.has(AddOn::ROUTER)) {
        let ports = [(Role::Master, cluster.master_port()), (Role::LoadBalancer, cluster.api.port)];
        if let Some((_, port)) = ports.iter().find(|(role, port)| host.has(*role) && ROUTER_PORTS.contains(port)) {
            let complaint = format!("is {port}, on which the router on {} listens", host.name);
            let fix = "Use another, such as 8443, or set `hosted.router.enabled = false`.";
            problems.bad_value("api.port", complaint, fix);
        }
    }
    for (user, password) in &cluster.hosted.registry.users {
        if !names::is_flag(user) || ["admin", "node"].contains(&&**user) || !(1..=72).contains(&password.expose().len())
        {
            let fix = "Use a plain name other than `admin` and `node`, and a password of 1 to 72 bytes.";
            problems.bad_value(&format!("hosted.registry.users.{user}"), "cannot be a login", fix);
        }
    }
    if let Some(name) = cluster.name_of(AddOn::REGISTRY).filter(|name| cluster.registries.contains_key(name)) {
        let fix = "Take it out: the nodes know it already.";
        problems.bad_value(&format!("registries.{name}"), "is the hosted registry", fix);
    }
}
