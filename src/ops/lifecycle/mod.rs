//! The ops that change a cluster which already runs.

pub mod backup;
pub mod drain;
pub mod etcd;
pub mod etcd_record;
pub mod leave;
mod obstacles;
pub mod restore;
mod standing;

pub use obstacles::{leftovers, obstacles};
