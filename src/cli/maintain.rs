//! `installer maintain`.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::value_parser;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::{Choices, Maintenance, Operation, Selection};
use crate::secret::{Secret, nonce};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("work").args(["run", "reboot"]).required(true).multiple(true))]
#[command(after_help = "\
Examples:
  installer maintain -i site.toml --reboot --dry-run
  installer maintain -i site.toml --run 'dnf -y upgrade' --reboot
  installer maintain -i site.toml --limit 'node*' --batch 3 --reboot")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// A bash command to run as root on each host, once it is drained
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    run: Option<String>,
    /// Reboot each host, after the command
    #[arg(long)]
    reboot: bool,
    /// Only these hosts: names, patterns with `*`, or masters, etcd, lb, infra, nodes
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    limit: Vec<String>,
    /// How many workers are out of service at once
    #[arg(long, value_name = "NODES", default_value = "1")]
    batch: NonZeroUsize,
    /// How many seconds to wait for a node's pods to be evicted
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    drain_timeout: u64,
    /// How many seconds the command may take on one host
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = value_parser!(u32).range(1..))]
    run_timeout: u32,
    /// How many seconds to wait for a host to come back, and then to be healthy
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    reboot_timeout: u32,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let operation = Operation::Maintain(Maintenance {
        id: nonce(),
        command: args.run.map(Secret::new),
        reboot: args.reboot,
        batch: args.batch.get(),
        drain_seconds: args.drain_timeout,
        run_seconds: args.run_timeout.into(),
        reboot_seconds: args.reboot_timeout.into(),
    });
    let selection = Selection { limit: args.limit, ..Selection::default() };
    args.flags.run_with(Choices { operation, selection, ..Choices::default() }, globals).await
}
