//! `installer rotate`.

use anyhow::Result;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::{Key, Operation, Stage};
use crate::secret::nonce;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer rotate ca -i site.toml --dry-run
  installer rotate ca -i site.toml --stop-after trust
  installer rotate encryption -i site.toml

It continues a rotation of the same key that is not finished.")]
pub struct Args {
    /// What to replace
    key: Key,
    #[command(flatten)]
    flags: OperationFlags,
    /// Stop while both keys work, to prepare clients outside the cluster
    #[arg(long, value_name = "STAGE")]
    stop_after: Option<Stage>,
}

pub async fn run(Args { key, flags, stop_after }: Args, globals: &Globals) -> Result<Exit> {
    flags.run(Operation::Rotate { key, id: nonce(), stop_after }, globals).await
}
