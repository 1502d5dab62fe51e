//! The install as one deterministic graph of steps. Nothing here touches a host.

mod batches;
mod compile;
mod conditions;
mod graph;
mod render;
mod rolled_files;
mod select;

pub use batches::chain_batches;
pub use compile::{compile, compile_for};
pub use graph::{Group, Need, Plan, Step};
pub use render::{Format, render};
pub use rolled_files::rolling_readers;
pub use select::{limited_hosts, select};

#[cfg(test)]
pub(crate) mod tests;
