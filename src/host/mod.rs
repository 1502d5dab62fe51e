//! The only way to a host. Each file gives [`HostClient`] typed questions, or [`Edit`] typed changes, over the bash
//! primitives in `sh/`. What to do with the answers is decided above.

mod call;
mod client;
mod containers;
mod edit;
mod etcd;
mod exec;
#[cfg(test)]
pub mod fake;
mod files;
pub mod firewall;
mod fleet;
mod host_state;
mod ledger;
mod lock;
mod maintenance;
mod network;
mod reply;
mod systemd;
mod template;
mod transfer;

pub use call::Call;
pub use client::HostClient;
pub use containers::{HelmCommand, ImageFilter};
pub use edit::Edit;
pub use etcd::EtcdRestore;
pub use exec::Executed;
pub use fleet::Fleet;
pub use host_state::{HostFile, HostState, Query, UnitState};
pub use ledger::{Ledger, Removal};
pub use lock::{LockRequest, LockState};
pub use maintenance::MaintenanceState;
pub use reply::{Reply, after, setting};
pub use systemd::{last_working_list, stamp_of};
pub use template::ScriptOutcome;
pub use transfer::{Delivery, Fetched, Origin};
