//! `installer upgrade`.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::Operation;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer upgrade -i site.toml --batch 3")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// How many workers are drained at once
    #[arg(long, value_name = "NODES", default_value = "1")]
    batch: NonZeroUsize,
    /// How many seconds to wait for a node's pods to be evicted
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    drain_timeout: u64,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let began = time::OffsetDateTime::now_utc().unix_timestamp();
    let operation = Operation::Upgrade { batch: args.batch.get(), drain_seconds: args.drain_timeout, began };
    args.flags.run(operation, globals).await
}
