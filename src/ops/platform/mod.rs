//! The optional parts of the cluster: users' roles, NFS volumes and the hosted add-ons.

mod access;
pub(super) mod hosted;
pub(super) mod registry;
pub(super) mod secrets;
mod volumes;

use std::sync::Arc;

use super::catalog::{Olm, Removal};
use super::{Op, Target};
use crate::cluster::AddOn;
use crate::playbook::Part;

pub fn make(part: Part, target: Arc<Target>) -> Box<dyn Op> {
    match part {
        Part::Access => Box::new(access::Access::new(target)),
        Part::Volumes => Box::new(volumes::Volumes::new(target)),
        Part::Router => Box::new(hosted::Hosted::new(target, AddOn::Router)),
        Part::Registry => Box::new(hosted::Hosted::new(target, AddOn::Registry)),
        Part::Console => Box::new(hosted::Hosted::new(target, AddOn::Console)),
        Part::Olm => Box::new(Olm::new(target)),
        Part::Removal => Box::new(Removal::new(target)),
    }
}

/// The part under which the NFS volumes are recorded.
pub(super) const VOLUMES: &str = "volumes";
