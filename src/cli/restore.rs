//! `installer restore`.

use std::path::{PathBuf, absolute};
use std::sync::Arc;

use anyhow::Result;

use super::connect::Site;
use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::engine::scheduled_backups;
use crate::event::Operation;
use crate::finding::BadInput;
use crate::secret::nonce;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer restore -i site.toml site.backup --passphrase-file ~/backup.pass
  installer restore -i site.toml site.backup --identity ~/.ssh/id_ed25519
  installer restore -i site.toml --scheduled --identity ~/.ssh/id_ed25519
  installer restore -i site.toml /var/lib/etcd-snapshots/scheduled-TIME.db --on master1
  installer restore -i site.toml --from-member master3")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// A file from `installer backup`, or an etcd snapshot of this cluster
    #[arg(required_unless_present_any = ["from_member", "scheduled"])]
    file: Option<PathBuf>,
    /// Take the newest scheduled backup, or the one with this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "on", "from_member"], requires = "identity")]
    scheduled: Option<Option<String>>,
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
    let fetched = match &args.scheduled {
        Some(name) => Some(fetch(&args.flags.site, name.as_deref(), globals).await?),
        None => None,
    };
    let (file, host) = (fetched.clone().or(args.file).unwrap_or_default(), args.on.or(args.from_member));
    let file = if host.is_none() { absolute(file)? } else { file };
    let exit = args.flags.run(Operation::Restore { file, host, passphrase_file, identity, began }, globals).await;
    // `resume` needs the same file.
    if let Some(file) = fetched.filter(|_| !matches!(exit, Ok(Exit::FAILED | Exit::INTERRUPTED))) {
        let _ = std::fs::remove_file(&file).and_then(|()| std::fs::remove_dir(file.with_file_name("")));
    }
    exit
}

async fn fetch(site: &Site, name: Option<&str>, globals: &Globals) -> Result<PathBuf> {
    let (printer, (cluster, fleet)) = (globals.printer(), site.open()?);
    let progress = Arc::new(move |line: String| printer.progress(&line));
    let all = scheduled_backups::list(&cluster, &fleet, progress).await.map_err(BadInput::from)?;
    let chosen = scheduled_backups::choose(&all, name).map_err(BadInput::from)?;
    printer.progress(&format!("Fetching {}.", chosen.name));
    let file = chosen.fetch(&globals.state_dir().join(&cluster.name).join(format!("restore-{}", nonce()))).await;
    fleet.close().await;
    file
}
