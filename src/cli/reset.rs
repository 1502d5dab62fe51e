//! `installer reset`.

use anyhow::Result;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::Operation;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer reset -i site.toml --dry-run")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    args.flags.run(Operation::Reset, globals).await
}
