//! The OS packages that a host needs, for its roles and for its kernel and hardware.

use super::{Facts, OsFamily};
use crate::artifacts::os_packages;
use crate::cluster::{Cluster, Host, NetworkProvider};

impl Facts {
    /// By this host's names for them.
    pub fn packages(&self, cluster: &Cluster, host: &Host) -> Vec<String> {
        let mut names = self.os_family.package_names(os_packages(cluster, host));
        let has_vxlan = host.is_node() && cluster.network.provider == NetworkProvider::Vxlan;
        names.extend((has_vxlan && self.machine.has_vmxnet3).then_some("ethtool"));
        let modules = self.machine.missing_kernel_features.iter().filter_map(|feature| self.package_with(feature));
        names.into_iter().map(str::to_owned).chain(modules).collect()
    }

    /// The package that adds a kernel feature without a reboot. RHEL 10's cloud images leave br_netfilter out.
    pub fn package_with(&self, feature: &str) -> Option<String> {
        let kernel = &self.machine.kernel;
        // Oracle's kernel, and variants such as `+64k`, have packages of other names.
        let is_standard = kernel.contains(".el") && !kernel.contains("uek") && !kernel.contains('+');
        (feature == "br_netfilter" && self.os_family == OsFamily::RedHat && is_standard)
            .then(|| format!("kernel-modules-extra-{kernel}"))
    }
}
