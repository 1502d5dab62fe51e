//! `installer apply`.

use anyhow::Result;

use super::session::{Flags, Session};
use super::{Exit, Globals};
use crate::event::{Choices, Selection};
use crate::inventory;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer apply -i site.toml
  installer apply -i site.toml --dry-run
  installer apply -i site.toml --phase service-catalog
  installer apply -i site.toml --limit node3,node4")]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Run this phase and those after it
    #[arg(long, value_name = "PHASE", conflicts_with = "phase")]
    from: Option<String>,
    /// Run this phase alone
    #[arg(long, value_name = "PHASE")]
    phase: Option<String>,
    /// Change only these hosts: names, patterns with one `*`, or masters, etcd, lb, infra, nodes
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    limit: Vec<String>,
}

pub async fn run(Args { flags, dry_run, from, phase, limit }: Args, globals: &Globals) -> Result<Exit> {
    let loaded = inventory::load(&flags.site.source)?;
    let choices = Choices { selection: Selection { from, phase, limit }, ..Choices::default() };
    let session = Session::begin("apply", loaded, &flags, choices, dry_run, globals)?;
    let report = session.execute().await?;
    Ok(session.finish(report))
}
