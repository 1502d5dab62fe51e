//! What a step's `when` can name.

use crate::cluster::{AddOn, Cluster, NetworkProvider, NfsDaemon};

type Condition = (&'static str, fn(&Cluster) -> bool);

const CONDITIONS: &[Condition] = &[
    ("built-in-network", |cluster| cluster.network.provider == NetworkProvider::Vxlan),
    ("virtual-address", |cluster| cluster.api.virtual_address.is_some()),
    ("local-balancers", Cluster::has_local_balancers),
    ("no-network-policy", |cluster| !cluster.has(AddOn::NETWORK_POLICY)),
    ("volumes", |cluster| !cluster.nfs.volumes.is_empty()),
    ("kernel-nfs", |cluster| cluster.nfs.daemon == NfsDaemon::Kernel),
    ("ganesha", |cluster| cluster.nfs.daemon == NfsDaemon::Ganesha),
    ("backups", |cluster| cluster.backups.are_scheduled()),
    ("olm", |cluster| cluster.catalog.has_olm()),
    ("charts", |cluster| cluster.catalog.has_charts()),
];

pub fn names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    CONDITIONS.iter().map(|(name, _)| *name).chain(AddOn::all().map(|add_on| add_on.name))
}

pub fn holds(name: &str, cluster: &Cluster) -> bool {
    CONDITIONS.iter().any(|(known, holds)| *known == name && holds(cluster))
        || AddOn::named(name).is_some_and(|it| cluster.has(it))
}
