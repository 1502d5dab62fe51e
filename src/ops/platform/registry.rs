//! The hosted registry's logins, certificate and storage, and how the nodes reach it.

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{TlsSecret, secrets};
use crate::cluster::paths::PKI_DIR;
use crate::cluster::{AddOn, Role};
use crate::ops::RunContext;
use crate::ops::content::{File, HEADER};
use crate::pki::Leaf;
use crate::secret::Secret;

/// The registry has no rights per user, so the nodes' login is known only to a second one that is read-only.
const PORT: u16 = 5000;
const PUSH_PORT: u16 = 5001;
/// The registry checks the hash at every request, and 128 random bits need no stretching.
const GENERATED_COST: u32 = 4;
const CHOSEN_COST: u32 = 10;

/// Derived from the CA's key, so that every run and every node arrives at the same without storing it.
pub(super) fn derived(ctx: &RunContext, purpose: &str) -> [u8; 16] {
    let key = hmac::Key::new(hmac::HMAC_SHA256, ctx.pki.kubernetes.key.expose().as_bytes());
    let tag = hmac::sign(&key, format!("registry {purpose}").as_bytes());
    std::array::from_fn(|index| tag.as_ref()[index])
}

fn password(ctx: &RunContext, user: &str) -> String {
    let generation = ctx.cluster().hosted.registry.password_generation;
    let generation = if generation == 0 { String::new() } else { format!(", generation {generation}") };
    hex::encode(derived(ctx, &format!("password of {user}{generation}")))
}

/// The `Authorization` header of a generated login.
pub fn authorization(ctx: &RunContext, user: &str) -> Secret {
    Secret::new(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password(ctx, user)))))
}

pub async fn secrets(ctx: &RunContext) -> Result<Vec<Value>> {
    let (cluster, namespace) = (ctx.cluster(), AddOn::REGISTRY.namespace());
    let generated = ["admin", "node"].map(|user| (user, password(ctx, user), GENERATED_COST));
    let chosen = cluster.hosted.registry.users.iter().map(|(user, it)| (&**user, it.expose().to_owned(), CHOSEN_COST));
    let (mut pull, mut push) = (String::new(), String::new());
    for (user, password, cost) in generated.into_iter().chain(chosen) {
        let hash = bcrypt::hash_with_salt(password, cost, derived(ctx, &format!("salt of {user}")));
        let line = format!("{user}:{}\n", hash.ok().context("a password cannot be hashed")?);
        pull += &line;
        push += if user == "node" { "" } else { &line };
    }
    let names = [format!("registry.{namespace}.svc"), cluster.network.registry_address().to_string()];
    Ok(vec![
        TlsSecret::of(AddOn::REGISTRY).issued(ctx, &Leaf::server("registry", names), &ctx.pki.kubernetes).await?,
        secrets::object("registry-users", &[("htpasswd", &pull), ("push.htpasswd", &push)]),
        secrets::object("registry-login", &[("username", "admin"), ("password", &password(ctx, "admin"))]),
    ])
}

pub async fn values(ctx: &RunContext) -> Result<Value> {
    let cluster = ctx.cluster();
    let mut values = json!({"address": cluster.network.registry_address(), "volume": null, "node": null});
    (values["port"], values["push_port"]) = (PORT.into(), PUSH_PORT.into());
    match cluster.nfs.volumes.iter().find(|volume| Some(&volume.name) == cluster.hosted.registry.volume.as_ref()) {
        Some(volume) => values["volume"] = json!({"name": volume.name, "size": volume.size, "modes": volume.modes()}),
        None => values["node"] = storage_node(ctx).await?.into(),
    }
    Ok(values)
}

/// The node whose disk the installed registry uses.
pub async fn present_node(ctx: &RunContext) -> Result<Option<String>> {
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/registry", AddOn::REGISTRY.namespace());
    let held = ctx.api.find(&path).await?.unwrap_or_default();
    Ok(held["spec"]["template"]["spec"]["nodeSelector"]["kubernetes.io/hostname"].as_str().map(str::to_owned))
}

/// The images stay where they are, whichever infra nodes are added.
async fn storage_node(ctx: &RunContext) -> Result<String> {
    let present = present_node(ctx).await?.unwrap_or_default();
    let infra = ctx.cluster().with_role(Role::Infra);
    let host = infra.iter().find(|host| host.name == present).or(infra.first());
    Ok(host.context("there is no infra node")?.name.clone())
}

/// The runtime pulls from the Service's address, so it depends on neither DNS nor the router.
pub fn trust(ctx: &RunContext) -> Result<File> {
    let cluster = ctx.cluster();
    let settings = json!({
        "server": format!("https://{}:{PORT}", cluster.network.registry_address()),
        "capabilities": ["pull", "resolve"],
        "ca": format!("{PKI_DIR}/ca.crt"),
        "header": {"authorization": authorization(ctx, "node").expose()},
        // containerd 1.7 ignores a file without this table.
        "host": {},
    });
    let name = cluster.name_of(AddOn::REGISTRY).context("the registry is off")?;
    let text = format!("{HEADER}{}", toml::to_string(&settings)?);
    Ok(File::secret(format!("/etc/containerd/certs.d/{name}/hosts.toml"), text))
}
