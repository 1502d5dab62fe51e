//! `installer certs`.

use anyhow::Result;
use serde_json::json;
use time::OffsetDateTime;

use super::connect::Site;
use super::globals::{Exit, Globals};
use super::session::OperationFlags;
use crate::engine::certificates;
use crate::event::Operation;
use crate::text::count;

/// In place of a host's name.
const SECRETS: &str = "(Secrets)";

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer certs check -i site.toml
  installer certs renew -i site.toml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the certificates. Exits 1 if one expires soon or a host cannot be read
    Check {
        #[command(flatten)]
        site: Site,
        /// Fail if a certificate expires within this many days
        #[arg(long, value_name = "DAYS", default_value_t = 30)]
        within: u16,
    },
    /// Renew every certificate except the CAs, even if it has expired
    Renew(OperationFlags),
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let now = OffsetDateTime::now_utc();
    match args.command {
        Command::Check { site, within } => check(&site, now, within, globals).await,
        Command::Renew(flags) => flags.run(Operation::RenewCerts { began: now.unix_timestamp() }, globals).await,
    }
}

async fn check(site: &Site, now: OffsetDateTime, within: u16, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let (cluster, fleet) = site.open()?;
    let (mut held, in_secrets) =
        tokio::join!(certificates::held(&cluster, &fleet), certificates::in_secrets(&cluster, &fleet));
    held.push((SECRETS.to_owned(), in_secrets));
    fleet.close().await;
    let (mut rows, mut entries, mut problems) = (Vec::new(), Vec::new(), 0);
    for (host, certificates) in held {
        if let Err(error) = &certificates {
            // A stopped API is no fault of the certificates.
            problems += usize::from(host != SECRETS);
            rows.push([host.clone(), "-".into(), "-".into(), "-".into(), format!("unread: {error:#}")]);
            entries.push(json!({"host": host, "state": "unread", "error": format!("{error:#}")}));
        }
        for certificate in certificates.unwrap_or_default() {
            let left = certificate.expires - now;
            let state = match left.whole_days() {
                _ if !left.is_positive() => "expired",
                days if days < within.into() => "expires soon",
                _ => "valid",
            };
            problems += usize::from(state != "valid");
            let (date, days) = (certificate.expires.date().to_string(), left.whole_days().to_string());
            rows.push([host.clone(), certificate.name.clone(), date, days, state.to_owned()]);
            entries.push(json!({"host": host, "state": state, "certificate": certificate}));
        }
    }
    printer.table(["HOST", "CERTIFICATE", "EXPIRES", "DAYS LEFT", "STATE"], rows);
    let verdict = match problems {
        0 if entries.iter().any(|entry| entry["state"] == "unread") => {
            format!("\nNone on the hosts expires within {within} days. Those in Secrets were not read.")
        }
        0 => format!("\nNone expires within {within} days."),
        _ => format!(
            "\n{}. `installer certs renew` issues new certificates, and `installer rotate ca` new CAs.",
            count(problems, "problem")
        ),
    };
    printer.result(&verdict, json!({"event": "certificates", "ok": problems == 0, "certificates": entries}));
    Ok(if problems == 0 { Exit::DONE } else { Exit::FAILED })
}
