//! `installer restore`.

use std::path::{PathBuf, absolute};

use anyhow::Result;

use super::session::OperationFlags;
use super::{Exit, Globals};
use crate::event::Operation;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer restore -i site.toml site.backup --passphrase-file ~/backup.pass")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
    /// A file from `installer backup`
    file: PathBuf,
    /// Decrypt it with the passphrase on this file's first line
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let passphrase_file = args.passphrase_file.map(absolute).transpose()?;
    let began = time::OffsetDateTime::now_utc().unix_timestamp();
    let operation = Operation::Restore { file: absolute(args.file)?, passphrase_file, began };
    args.flags.run(operation, globals).await
}
