//! The site's own certificates and CAs.

use std::path::Path;

use super::names;
use crate::cluster::{Certificate, Cluster};
use crate::finding::{Finding, Id};
use crate::inventory::draft::Problems;
use crate::pki::{Credential, read_certificates};

const WARN_DAYS: i64 = 30;

pub fn check(cluster: &Cluster, problems: &mut Problems) {
    let api = &cluster.api;
    match (&api.certificate, &api.public_name) {
        (None, _) => {}
        (Some(files), Some(name)) if names::is_dns_name(name) && api.name.as_ref() != Some(name) => {
            certificate(files, name, "api.certificate", problems);
        }
        _ => problems.bad_value(
            "api.certificate",
            "needs an `api.public_name` that is a DNS name other than `api.name`",
            "Nodes connect to `api.name` and trust only the cluster's CA. Give users a name of their own.",
        ),
    }
    if let (Some(files), Some(domain)) = (&cluster.hosted.router.certificate, &cluster.apps.domain) {
        certificate(files, &format!("*.{domain}"), "hosted.router.certificate", problems);
    }
}

fn certificate(files: &Certificate, name: &str, path: &str, problems: &mut Problems) {
    authority(files.ca.as_deref(), &format!("{path}.ca"), problems);
    // A missing file is reported with the other paths.
    if !files.cert.exists() || !files.key.exists() {
        return;
    }
    match Credential::read(files, name).map(|credential| credential.days_left()) {
        Ok(Some(days)) if days >= WARN_DAYS => {}
        Ok(days) => {
            let state = days.map_or("is not valid now".to_owned(), |days| format!("expires in {days} days"));
            let finding = Finding::warning(Id::PkiExpiry, format!("the certificate for {name} {state}"));
            problems.add(path, finding.fix("Replace its files, and apply again."));
        }
        Err(error) => {
            let fix = format!("Give a PEM certificate for {name}, and its key without a passphrase.");
            problems.bad_value(path, format!("cannot be used: {error:#}"), fix);
        }
    }
}

pub fn authority(file: Option<&Path>, path: &str, problems: &mut Problems) {
    if let Some(Err(error)) = file.filter(|file| file.exists()).map(read_certificates) {
        problems.bad_value(path, format!("cannot be used: {error:#}"), "Give the CA's certificate in PEM.");
    }
}
