//! openshift-ansible's identity providers.

use serde_json::{Value, json};

use super::losses::Concern;
use super::topics::{LOGINS, OPENID_OPTIONS};
use super::values::{Found, Output, Reader};
use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::jinja::library::nearby;
use crate::inventory::draft::excerpt;

const NAME: &str = "openshift_master_identity_providers";
/// Of an OpenID provider: what is carried over, or served only OpenShift's own login page.
const UNDERSTOOD: &[&str] =
    &["name", "kind", "login", "challenge", "clientID", "clientSecret", "urls", "issuer", "claims"];

pub fn settings(reader: &Reader, out: &mut Output) {
    if !providers(reader, out) {
        out.leave_out("openshift_master_openid_ca_file", LOGINS, None);
    }
}

/// Returns whether any is carried over.
fn providers(reader: &Reader, out: &mut Output) -> bool {
    let Some((host, variable)) = reader.definitions(NAME).find(|(_, variable)| !variable.value.is_empty()) else {
        return false;
    };
    // Other providers are not rendered: their secrets may come from variables that only Ansible is given.
    let mentions_openid = variable.value.to_json().to_string().contains("OpenIDIdentityProvider");
    let rendered = mentions_openid.then(|| reader.for_hosts(&[host], NAME, "access", out)).flatten();
    let found = rendered.unwrap_or(Found { name: NAME, value: variable.value.clone(), at: variable.at.clone() });
    let with_kind = |provider: Data| Some((provider.text_at("kind")?, provider));
    let providers = found.value.as_list().and_then(|all| all.into_iter().map(with_kind).collect::<Option<Vec<_>>>());
    let Some(providers) = providers else {
        out.leave_out(NAME, LOGINS, Some(Concern::Security));
        return false;
    };
    let (mut carried, mut dropped) = (false, false);
    let are_several = providers.iter().filter(|(kind, _)| kind == "OpenIDIdentityProvider").count() > 1;
    for (kind, provider) in providers.iter().filter(|(kind, _)| kind != "DenyAllPasswordIdentityProvider") {
        if let Some(mut openid) = openid(provider, reader, out) {
            if let Some(name) = provider.text_at("name").filter(|_| are_several) {
                openid["prefix"] = format!("{name}:").into();
            }
            out.push("access.openid", openid, &found);
            options(provider).for_each(|part| out.lose_part(&found, &excerpt(&part), OPENID_OPTIONS, Concern::Feature));
            carried = true;
        } else {
            // Without the provider that lets anyone in, the cluster is no less protected.
            let concern = if kind == "AllowAllPasswordIdentityProvider" { Concern::Feature } else { Concern::Security };
            out.lose_part(&found, &excerpt(kind), LOGINS, concern);
            dropped = true;
        }
    }
    if dropped && !carried {
        out.leave_out(NAME, LOGINS, None);
    }
    carried
}

/// What a provider says beyond its issuer, its client and the claim that identifies a user.
fn options(provider: &Data) -> impl Iterator<Item = String> {
    let keys = |data: &Data| -> Vec<String> { data.as_map().unwrap_or_default().keys().cloned().collect() };
    let own = keys(provider).into_iter().filter(|key| !UNDERSTOOD.contains(&key.as_str()));
    let claims = keys(&provider.get("claims").unwrap_or(Data::Null));
    own.chain(claims.into_iter().filter(|key| key != "id").map(|key| format!("claims.{key}")))
}

/// OpenShift 3 is given URLs and no issuer. It is taken from them only where it follows for certain.
fn openid(provider: &Data, reader: &Reader, out: &mut Output) -> Option<Value> {
    provider.text_at("kind").filter(|kind| kind == "OpenIDIdentityProvider")?;
    let authorize = provider.get("urls").and_then(|urls| urls.text_at("authorize")).unwrap_or_default();
    let implied = authorize.strip_suffix("/protocol/openid-connect/auth").map(str::to_owned);
    let issuer = provider.text_at("issuer").or(implied)?;
    let mut openid = json!({ "issuer": issuer, "client_id": provider.text_at("clientID")? });
    // The claim that identifies a user, not `preferredUsername`, which users can often change.
    if let Some(claim) = provider.get("claims").and_then(|claims| claims.list_at("id").first()?.as_text()) {
        openid["username_claim"] = claim.into();
    }
    let ca = reader.for_cluster("openshift_master_openid_ca_file", "access", out);
    if let Some(ca) = ca.and_then(|found| found.value.as_text()) {
        openid["ca"] = nearby(&ca, &reader.inventory.directory).display().to_string().into();
    }
    Some(openid)
}
