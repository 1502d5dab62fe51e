//! `installer backup`.

use std::path::{PathBuf, absolute};

use anyhow::Result;

use super::session::OperationFlags;
use super::{Exit, Globals};
use crate::event::Operation;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer backup -i site.toml site.backup --passphrase-file ~/backup.pass")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// The file to write. It holds the CAs' keys and every Secret [default: ./backup-TIME.tar.gz]
    file: Option<PathBuf>,
    /// Encrypt it with the passphrase on this file's first line
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let passphrase_file = args.passphrase_file.map(absolute).transpose()?;
    let ending = if passphrase_file.is_some() { "sealed" } else { "tar.gz" };
    let file =
        args.file.unwrap_or_else(|| format!("backup-{}.{ending}", crate::event::now().replace([':', '-'], "")).into());
    let operation = Operation::Backup { file: absolute(file)?, passphrase_file };
    args.flags.run(operation, globals).await
}
