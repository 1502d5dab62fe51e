//! `installer remove`.

use anyhow::Result;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::Operation;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer remove -i site.toml node3.example.com")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// The host. It may already be gone from the inventory
    host: String,
    /// How many seconds to wait for a node's pods to be evicted
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    drain_timeout: u64,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let operation = Operation::Remove { host: args.host, drain_seconds: args.drain_timeout };
    args.flags.run(operation, globals).await
}
