//! The ops that change a cluster which already runs.

pub mod backup;
pub mod drain;
pub mod etcd;
pub mod etcd_membership;
pub mod etcd_record;
pub mod etcd_space;
pub mod leave;
mod leaving;
mod obstacles;
mod removals;
pub mod removed;
mod removed_apis;
pub mod reset;
pub mod restore;
pub mod retire;
mod skew;
mod snapshot_source;

pub use obstacles::{leftovers, obstacles};
