//! `installer backup`.

use std::path::{PathBuf, absolute};
use std::sync::Arc;

use anyhow::Result;

use super::connect::Site;
use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::engine::scheduled_backups;
use crate::event::{Operation, Protection};
use crate::finding::BadInput;
use crate::text::count;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer backup -i site.toml site.backup
  installer backup -i site.toml site.backup --recipients-file ~/.ssh/id_ed25519.pub
  installer backup -i site.toml site.backup --passphrase-file ~/backup.pass
  installer backup -i site.toml --list

Without a key or a passphrase file, it asks for a passphrase.")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// The file to write. It holds the CAs' keys and every Secret [default: ./backup-TIME.tar.gz.age]
    file: Option<PathBuf>,
    /// Encrypt it to this age or SSH public key. It can be repeated
    #[arg(long, value_name = "KEY")]
    recipient: Vec<String>,
    /// Encrypt it to each public key in this file
    #[arg(long, value_name = "FILE")]
    recipients_file: Option<PathBuf>,
    /// Encrypt it with the passphrase on this file's first line
    #[arg(long, value_name = "FILE", conflicts_with_all = ["recipient", "recipients_file"])]
    passphrase_file: Option<PathBuf>,
    /// Write it in the clear. Whoever reads it then controls the cluster
    #[arg(long, conflicts_with_all = ["recipient", "recipients_file", "passphrase_file"])]
    no_encryption: bool,
    /// List the scheduled backups, and write none
    #[arg(long, conflicts_with_all = ["file", "recipient", "recipients_file", "passphrase_file", "no_encryption"])]
    list: bool,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    if args.list {
        return list(&args.flags.site, globals).await;
    }
    let protection = Protection {
        passphrase_file: args.passphrase_file.map(absolute).transpose()?,
        recipients: args.recipient,
        recipients_file: args.recipients_file.map(absolute).transpose()?,
        unencrypted: args.no_encryption,
    };
    let ending = if protection.unencrypted { "tar.gz" } else { "tar.gz.age" };
    let file =
        args.file.unwrap_or_else(|| format!("backup-{}.{ending}", crate::event::now().replace([':', '-'], "")).into());
    args.flags.run(Operation::Backup { file: absolute(file)?, protection }, globals).await
}

async fn list(site: &Site, globals: &Globals) -> Result<Exit> {
    let (printer, (cluster, fleet)) = (globals.printer(), site.open()?);
    let all = scheduled_backups::list(&cluster, &fleet, Arc::new(drop)).await.map_err(BadInput::from)?;
    fleet.close().await;
    printer.table(
        ["TIME", "CLUSTER", "NAME"],
        all.iter().map(|it| [&it.time, &it.cluster_id, &it.name].map(String::clone)),
    );
    let summary = format!("\n{}.", count(all.len(), "scheduled backup"));
    printer.result(&summary, serde_json::json!({"event": "backups", "backups": all}));
    Ok(Exit::DONE)
}
