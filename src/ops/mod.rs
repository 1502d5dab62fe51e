//! Kinds of desired state, one to a file.

mod admission;
mod api_service;
mod backup_keys;
mod binaries;
mod catalog;
mod content;
mod distribution;
mod dns_port;
mod exemptions;
mod failure;
mod files;
mod firewall;
mod first_backup;
mod images;
mod inputs;
mod layout;
mod lifecycle;
mod maintenance;
mod manifests;
mod node;
mod object_set;
mod objects;
mod obstacles;
mod op;
mod platform;
mod pod_network;
mod proof;
mod proxy;
mod put;
mod rollout;
pub mod rotation;
mod run_context;
mod script;
mod service;
mod target;
#[cfg(test)]
mod tests;
mod topology;
mod values;
mod workloads;

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::cluster::AddOn;
use crate::playbook::OpSpec;

pub use failure::{concerns_of, failure_of};
pub use inputs::Inputs;
pub use layout::Layout;
#[cfg(test)]
pub(crate) use lifecycle::etcd_membership;
pub use lifecycle::leftovers;
pub use obstacles::obstacles;
pub use op::Op;
pub use platform::TlsSecret;
pub use platform::presence::is_in_use;
pub use rollout::Rollout;
pub use run_context::RunContext;
pub use target::{NotChecked, Target};

pub use crate::artifacts::Progress;

/// The op for one step. The engine does the preamble itself, so that has none.
pub fn make(spec: &OpSpec, service: Option<&str>, target: Target) -> Result<Box<dyn Op>> {
    make_for(spec, service, Arc::new(target))
}

fn make_for(spec: &OpSpec, service: Option<&str>, target: Arc<Target>) -> Result<Box<dyn Op>> {
    Ok(match spec.clone() {
        OpSpec::Preamble(_) => anyhow::bail!("the preamble belongs to the engine"),
        OpSpec::Binaries { names, dir } => Box::new(binaries::Binaries::new(target, names, dir)),
        OpSpec::Images(names) => Box::new(images::Images::new(target, names)),
        OpSpec::Files(specs) => Box::new(files::Files::new(target, specs)),
        OpSpec::Script(template) => Box::new(script::HostScript::new(target, &template)?),
        OpSpec::Service(spec) => Box::new(service::Service::new(target, spec)),
        OpSpec::Objects(template) => Box::new(objects::Objects::new(target, template)),
        OpSpec::CatalogService {} => catalog::service(target, service.unwrap_or_default())?,
        OpSpec::AddOn(name) => {
            Box::new(platform::hosted::Hosted::new(target, AddOn::named(&name).context("no such add-on")?))
        }
        OpSpec::ExistingWorkloads {} => Box::new(admission::ExistingWorkloads::new(target)),
        OpSpec::AdmissionPolicies {} => Box::new(admission::Policies::new(target)),
        OpSpec::RoleBindings {} => Box::new(platform::access::Access::new(target)),
        OpSpec::Teams {} => Box::new(platform::teams::Teams::new(target)),
        OpSpec::Volumes {} => Box::new(platform::volumes::Volumes::new(target)),
        OpSpec::Olm {} => Box::new(catalog::Olm::new(target)),
        OpSpec::Prune {} => Box::new(catalog::Removal::new(target)),
        OpSpec::Firewall {} => {
            script::HostScript::or(target.clone(), "scripts/firewall.sh", firewall::FirewallRules::new(target))?
        }
        OpSpec::Reset {} => lifecycle::reset::op(target)?,
        OpSpec::EtcdMember(spec) => Box::new(lifecycle::etcd::EtcdMember::new(target, spec)),
        OpSpec::EtcdRecord {} => Box::new(lifecycle::etcd_record::RecordEtcd::new(target)),
        OpSpec::EtcdSpace {} => Box::new(lifecycle::etcd_space::EtcdSpace(target)),
        OpSpec::ApiService {} => Box::new(api_service::ApiService(target)),
        OpSpec::DnsPort(template) => Box::new(dns_port::DnsPort { target, template }),
        OpSpec::Retire(when) => Box::new(lifecycle::retire::Retire(target, when)),
        OpSpec::IfLeavingEtcd(op) if lifecycle::retire::filters_until_it_leaves(&target)? => {
            make_for(&op, service, target)?
        }
        OpSpec::IfLeavingEtcd(_) => Box::new(op::Nothing),
        OpSpec::Snapshot {} => Box::new(lifecycle::backup::Snapshot(target)),
        OpSpec::Drain {} => Box::new(lifecycle::drain::Drain::new(target)),
        OpSpec::Uncordon {} => Box::new(lifecycle::drain::Uncordon(target)),
        OpSpec::Leave(part) => Box::new(lifecycle::leave::Leave::new(target, part)),
        OpSpec::Restore(part) => Box::new(lifecycle::restore::Restore(target, part)),
        OpSpec::Timer(unit) => Box::new(script::HostScript::timer(target, unit)?),
        OpSpec::FirstBackup {} => Box::new(first_backup::FirstBackup(target)),
        OpSpec::Maintain(part) => maintenance::op(target, part),
        OpSpec::Rotate(part) => rotation::op(target, part),
        OpSpec::Node {} => Box::new(node::Node::new(target)),
        OpSpec::PodNetwork {} => Box::new(pod_network::PodNetwork(target)),
        OpSpec::Prove(proof) => Box::new(proof::Prove::new(target, proof)),
    })
}
