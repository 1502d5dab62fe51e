//! The router, the registry and the console.

use super::names;
use crate::cluster::{AddOn, Cluster, ROUTER_PORTS, Role};
use crate::inventory::draft::Problems;

pub fn check(cluster: &Cluster, problems: &mut Problems) {
    for add_on in AddOn::all() {
        let path = format!("hosted.{}", add_on.name);
        if cluster.hosted.enabled(add_on) == Some(true) && !cluster.has(add_on) {
            let fix = "Set `apps.domain`, and give a host the role \"infra\".";
            let complaint = "is true, but there is no infra node or no apps domain";
            problems.bad_value(&format!("{path}.enabled"), complaint, fix);
        }
        if cluster.hosted.own_image(add_on).is_some_and(|image| image.parse::<crate::artifacts::Reference>().is_err()) {
            problems.bad_value(&format!("{path}.image"), "is not an image's name", "Write `registry/name:tag`.");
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
