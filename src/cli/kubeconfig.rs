//! `installer kubeconfig`.

use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;

use super::connect::Site;
use super::{Exit, Globals};
use crate::engine::endpoint;
use crate::kube::Api;
use crate::pki::{ADMIN_GROUP, KubeconfigAuth, LEAF_LIFETIME, Leaf, kubeconfig, read_certificates};

const USER_LIFETIME: Duration = Duration::from_secs(8 * 3600);

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer kubeconfig -i site.toml > admin.kubeconfig
  installer kubeconfig -i site.toml --user build-bot --group developers --ttl 8h")]
pub struct Args {
    #[command(flatten)]
    site: Site,
    /// Issue it to this user, who can do only what RBAC grants [default: an administrator]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// The user's group
    #[arg(long, requires = "user", value_parser = NonEmptyStringValueParser::new())]
    group: Option<String>,
    /// How long it is valid, such as 30m, 8h or 7d [default: 8h for a user, 365d for the administrator]
    #[arg(long, value_parser = lifetime)]
    ttl: Option<Duration>,
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86400)];
    let seconds =
        units.iter().find_map(|(unit, size)| text.strip_suffix(*unit)?.parse::<u64>().ok()?.checked_mul(*size));
    let lifetime =
        seconds.map(Duration::from_secs).filter(|lifetime| !lifetime.is_zero() && *lifetime <= LEAF_LIFETIME);
    lifetime.ok_or_else(|| "give a whole number with s, m, h or d, up to 365d".to_owned())
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let (cluster, fleet) = args.site.open()?;
    let (_, ca) = Api::read_ca(&cluster, &fleet, "ca").await?;
    let name = match &cluster.api.public_name {
        Some(name) => name.clone(),
        None => endpoint::of(&cluster, &fleet).await?,
    };
    fleet.close().await;
    let (leaf, default_lifetime) = match &args.user {
        Some(user) => (Leaf::client(user, args.group.as_deref()), USER_LIFETIME),
        None => (Leaf::client("admin", Some(ADMIN_GROUP)), LEAF_LIFETIME),
    };
    let credential = ca.issue(&leaf, args.ttl.unwrap_or(default_lifetime))?;
    let server = format!("https://{name}:{}", cluster.api.port);
    let trusted = match &cluster.api.certificate {
        Some(own) => own.ca.as_deref().map(read_certificates).transpose()?.unwrap_or_default(),
        None => ca.cert,
    };
    let text = kubeconfig(&cluster.name, &server, &trusted, &leaf.user, KubeconfigAuth::Embedded(&credential));
    let printer = globals.printer();
    match printer.is_json() {
        true => printer.result("", serde_json::json!({"event": "kubeconfig", "kubeconfig": text})),
        false => printer.document(&text),
    }
    Ok(Exit::DONE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifetime_needs_a_unit_and_has_a_limit() {
        assert_eq!(lifetime("8h"), Ok(Duration::from_secs(28800)));
        for wrong in ["8", "0h", "-1h", "366d", "99999999999999999999d", ""] {
            assert!(lifetime(wrong).is_err(), "{wrong}");
        }
    }
}
