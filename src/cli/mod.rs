//! The command line: one file per command.

mod apply;
mod backup;
mod bundle;
mod certs;
mod completions;
mod connect;
mod consent;
mod diagnose;
mod exec;
mod explain;
mod gather;
mod globals;
mod init;
mod inventory;
mod kubeconfig;
mod lab;
mod losses;
mod maintain;
mod plan;
mod preflight;
mod remove;
mod reset;
mod restore;
mod resume;
mod rotate;
mod session;
mod status;
mod upgrade;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::finding::{BadInput, Finding, Id};
use crate::ui::{Format, Printer};
use globals::{Exit, Globals};

const EXAMPLES: &str = "\
Examples:
  installer lab demo                       Install a cluster on eight throw-away hosts
  installer preflight -i site.toml         Find faults, change nothing
  installer apply -i site.toml             Install
  installer resume -i site.toml            Continue after a failure
  installer diagnose pasted-report.txt     Name the cause, offline

Exit status: 0 done, 1 a step failed, 2 bad input or usage, 3 preflight refused, 130 interrupted.";

/// Installs a highly available Kubernetes cluster over SSH, from an inventory.
#[derive(Debug, Parser)]
#[command(name = "installer", version, after_help = EXAMPLES)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Install the cluster, or bring it in line with the inventory
    Apply(apply::Args),
    /// Find faults before anything is changed
    Preflight(preflight::Args),
    /// Continue from where the last run stopped
    Resume(resume::Args),
    /// Show the steps of an install, without connecting
    Plan(plan::Args),
    /// Show the last run and the cluster's present health
    Status(status::Args),
    /// Collect evidence from the cluster into a bundle, and diagnose it
    Gather(gather::Args),
    /// Name the cause in a bundle, a log or a pasted report, offline
    Diagnose(diagnose::Args),
    /// Say what a finding's id means and how to fix it
    Explain(explain::Args),
    /// Print a kubeconfig for the cluster
    Kubeconfig(kubeconfig::Args),
    /// List, check or convert an inventory, without connecting
    Inventory(inventory::Args),
    /// Write a starting inventory
    Init(init::Args),
    /// Pack an install's binaries and images into one offline file
    Bundle(bundle::Args),
    /// Move the cluster to the inventory's Kubernetes version
    Upgrade(upgrade::Args),
    /// Take a host out of the cluster, alive or dead
    Remove(remove::Args),
    /// Run a command on many hosts at once
    Exec(exec::Args),
    /// Drain, patch and reboot the hosts in a safe order
    Maintain(maintain::Args),
    /// Replace the CAs, the service-account key or the key that encrypts Secrets
    Rotate(rotate::Args),
    /// Check or renew the certificates
    Certs(certs::Args),
    /// Write the etcd data and the PKI to one file
    Backup(backup::Args),
    /// Rebuild the control plane from a backup
    Restore(restore::Args),
    /// Remove the cluster from its hosts
    Reset(reset::Args),
    /// Print shell completions or the man page
    Completions(completions::Args),
    /// Try an install on disposable hosts on this machine
    Lab(lab::Args),
}

pub fn main() -> ExitCode {
    let mut exit = match Cli::try_parse() {
        Ok(cli) => run(cli),
        Err(usage) if usage.use_stderr() => usage.exit(),
        Err(help) => {
            Printer::to_stdout(|| help.print());
            Exit::DONE
        }
    };
    if let Some(finding) = Printer::lost_output() {
        // As text, which goes to stderr.
        Printer { format: Format::Text }.remarks(&[finding]);
        if exit == Exit::DONE {
            exit = Exit::FAILED;
        }
    }
    ExitCode::from(exit.0)
}

fn run(Cli { globals, command }: Cli) -> Exit {
    crate::ui::log::start(globals.verbose);
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(dispatch(command, &globals));
        // A question that is still waiting for its answer must not hold the exit up.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| report(&error, globals.printer()))
}

async fn dispatch(command: Command, globals: &Globals) -> anyhow::Result<Exit> {
    match command {
        Command::Apply(args) => apply::run(args, globals).await,
        Command::Preflight(args) => preflight::run(args, globals).await,
        Command::Resume(args) => resume::run(args, globals).await,
        Command::Plan(args) => plan::run(args, globals).await,
        Command::Status(args) => status::run(args, globals).await,
        Command::Gather(args) => gather::run(args, globals).await,
        Command::Diagnose(args) => diagnose::run(args, globals).await,
        Command::Explain(args) => explain::run(args, globals).await,
        Command::Kubeconfig(args) => kubeconfig::run(args, globals).await,
        Command::Inventory(args) => inventory::run(args, globals).await,
        Command::Init(args) => init::run(args, globals).await,
        Command::Bundle(args) => bundle::run(args, globals).await,
        Command::Upgrade(args) => upgrade::run(args, globals).await,
        Command::Remove(args) => remove::run(args, globals).await,
        Command::Exec(args) => exec::run(args, globals).await,
        Command::Maintain(args) => maintain::run(args, globals).await,
        Command::Rotate(args) => rotate::run(args, globals).await,
        Command::Certs(args) => certs::run(args, globals).await,
        Command::Backup(args) => backup::run(args, globals).await,
        Command::Restore(args) => restore::run(args, globals).await,
        Command::Reset(args) => reset::run(args, globals).await,
        Command::Completions(args) => completions::run(args, Cli::command(), globals).await,
        Command::Lab(args) => lab::run(args, globals).await,
    }
}

fn report(error: &anyhow::Error, printer: Printer) -> Exit {
    let (findings, exit) = match error.downcast_ref::<BadInput>() {
        Some(BadInput(findings)) => (findings.clone(), Exit::BAD_INPUT),
        None => (vec![Finding::error(Id::InstallerFailed, format!("{error:#}"))], Exit::FAILED),
    };
    printer.remarks(&findings);
    printer.json(crate::event::Event::ended(false));
    exit
}
