//! `installer completions`.

use anyhow::Result;

use super::globals::{Exit, Globals};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer completions bash > /etc/bash_completion.d/installer
  installer completions --man > /usr/local/share/man/man1/installer.1")]
pub struct Args {
    #[arg(required_unless_present = "man")]
    shell: Option<clap_complete::Shell>,
    /// Print the man page instead
    #[arg(long, conflicts_with = "shell")]
    man: bool,
}

pub async fn run(args: Args, mut command: clap::Command, globals: &Globals) -> Result<Exit> {
    let mut text = Vec::new();
    match args.shell {
        Some(shell) => clap_complete::generate(shell, &mut command, "installer", &mut text),
        None => clap_mangen::Man::new(command).render(&mut text)?,
    }
    globals.printer().document(&String::from_utf8_lossy(&text));
    Ok(Exit::DONE)
}
