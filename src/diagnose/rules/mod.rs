//! Each file turns one kind of evidence into leads.

mod api;
mod container;
mod drift;
mod endpoint;
mod etcd;
mod etcd_client;
mod logs;
mod node;
mod olm;
mod olm_catalogs;
mod olm_groups;
mod olm_namespace;
mod pki;
mod pod;
mod pod_evidence;
mod pod_start;
mod unit;

use super::Evidence;
use super::lead::Lead;

pub(super) fn leads(evidence: &Evidence) -> Vec<Lead> {
    let rules = [
        etcd::leads,
        pki::leads,
        unit::leads,
        endpoint::leads,
        node::leads,
        pod::leads,
        api::leads,
        olm::leads,
        drift::leads,
    ];
    let mut leads: Vec<Lead> = rules.iter().flat_map(|rule| rule(evidence)).collect();
    logs::add(evidence, &mut leads);
    leads
}
