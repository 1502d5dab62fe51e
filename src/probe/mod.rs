//! Reading hosts. Nothing here changes one, and "could not read" is a value.

pub mod balancer;
mod collect;
pub mod dns;
pub mod etcd;
mod evidence;
pub mod facts;
mod listener;
mod mirror;
pub mod names;
mod packages;
pub mod paths;
pub mod pod_network;
pub mod tcp;
pub mod workloads;

pub use balancer::Options;
pub use collect::{collect, look};
pub use evidence::{EVIDENCE_VERSION, Evidence, Gap, Probed};
pub use facts::{Facts, Firewall, OsFamily, Survey, facts, survey};
pub use listener::{is_listener, listener_behind};
