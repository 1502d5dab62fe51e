//! The optional parts of the cluster: users' roles, NFS volumes and the hosted add-ons.

mod access;
pub(super) mod hosted;
pub(super) mod registry;
mod secrets;
mod tls_secret;
pub(super) mod volumes;

use std::sync::Arc;

pub use tls_secret::TlsSecret;

use super::admission::{ExistingWorkloads, Policies};
use super::catalog::{Olm, Removal};
use super::{Op, Target};
use crate::cluster::AddOn;
use crate::playbook::Part;

pub fn make(part: Part, target: Arc<Target>) -> Box<dyn Op> {
    match part {
        Part::ExistingWorkloads => Box::new(ExistingWorkloads::new(target)),
        Part::Admission => Box::new(Policies::new(target)),
        Part::Access => Box::new(access::Access::new(target)),
        Part::Volumes => Box::new(volumes::Volumes::new(target)),
        Part::Router => Box::new(hosted::Hosted::new(target, AddOn::Router)),
        Part::Registry => Box::new(hosted::Hosted::new(target, AddOn::Registry)),
        Part::Console => Box::new(hosted::Hosted::new(target, AddOn::Console)),
        Part::Olm => Box::new(Olm::new(target)),
        Part::Removal => Box::new(Removal::new(target)),
    }
}

fn namespace(add_on: AddOn) -> String {
    format!("installer-{}", add_on.name())
}

/// The part under which the NFS volumes are recorded.
pub(super) const VOLUMES: &str = "volumes";
