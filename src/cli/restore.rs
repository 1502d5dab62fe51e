//! `installer restore`.

use std::path::{PathBuf, absolute};

use anyhow::Result;

use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::event::Operation;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer restore -i site.toml site.backup --passphrase-file ~/backup.pass
  installer restore -i site.toml site.backup --identity ~/.ssh/id_ed25519
  installer restore -i site.toml /var/lib/etcd-snapshots/scheduled-TIME.db --on master1
  installer restore -i site.toml --from-member master3")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// A file from `installer backup`, or an etcd snapshot of this cluster
    #[arg(required_unless_present = "from_member")]
    file: Option<PathBuf>,
    /// The file is an etcd snapshot on this host
    #[arg(long, value_name = "HOST", conflicts_with = "passphrase_file")]
    on: Option<String>,
    /// Recover a lost quorum: restart etcd from the data of this member
    #[arg(long, value_name = "HOST", conflicts_with_all = ["file", "on", "passphrase_file"])]
    from_member: Option<String>,
    /// Decrypt it with this age or SSH private key
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "from_member"])]
    identity: Option<PathBuf>,
    /// The passphrase of the backup, or of the SSH key, is on this file's first line [default: ask for it]
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let passphrase_file = args.passphrase_file.map(absolute).transpose()?;
    let identity = args.identity.map(absolute).transpose()?;
    let began = time::OffsetDateTime::now_utc().unix_timestamp();
    let (file, host) = (args.file.unwrap_or_default(), args.on.or(args.from_member));
    let file = if host.is_none() { absolute(file)? } else { file };
    args.flags.run(Operation::Restore { file, host, passphrase_file, identity, began }, globals).await
}
