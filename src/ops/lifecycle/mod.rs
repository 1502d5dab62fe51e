//! The ops that change a cluster which already runs.

pub mod reset;
mod removals;
pub mod backup;
pub mod drain;
pub mod etcd;
pub mod etcd_record;
pub mod etcd_space;
pub mod leave;
mod leaving;
mod obstacles;
pub mod removed;
pub mod restore;
pub mod retire;
mod snapshot_source;
pub mod etcd_membership;

pub use obstacles::{leftovers, obstacles};
