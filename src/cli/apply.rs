//! `installer apply`.

use anyhow::Result;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::{Choices, Selection};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer apply -i site.toml
  installer apply -i site.toml --dry-run
  installer apply -i site.toml --dry-run --check
  installer apply -i site.toml --phase service-catalog
  installer apply -i site.toml --limit node3,node4")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// Run this phase and those after it
    #[arg(long, value_name = "PHASE", conflicts_with = "phase")]
    from: Option<String>,
    /// Run this phase alone
    #[arg(long, value_name = "PHASE")]
    phase: Option<String>,
    /// Change only these hosts: names, patterns with `*`, or masters, etcd, lb, infra, nodes
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    limit: Vec<String>,
    /// Delete the services, add-ons and volumes that the inventory no longer names, with their namespaces
    #[arg(long)]
    prune: bool,
}

pub async fn run(Args { flags, from, phase, limit, prune }: Args, globals: &Globals) -> Result<Exit> {
    flags.run_with(Choices { selection: Selection { from, phase, limit }, prune, ..Choices::default() }, globals).await
}
