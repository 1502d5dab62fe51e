//! `installer lab`.

use anyhow::Result;

use super::{Exit, Globals};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _globals: &Globals) -> Result<Exit> {
    anyhow::bail!("`lab` is not available in this build")
}
