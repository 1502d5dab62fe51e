//! An add-on: its template, and the Secrets that it mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{TlsSecret, VOLUMES, registry, secrets};
use crate::artifacts::{Image, add_ons};
use crate::cluster::{AddOn, Arch, Host, ROUTER_PORTS, Reached, Role};
use crate::digest::sha256_hex;
use crate::event::Change;
use crate::kube::receipt::Receipt;
use crate::ops::object_set::ObjectSet;
use crate::ops::{Op, RunContext, Target, manifests};
use crate::pki::{Credential, Leaf};

const READY_TIMEOUT: Duration = Duration::from_secs(300);
const INFRA_LABEL: &str = "node-role.kubernetes.io/infra";

fn arch_of(ctx: &RunContext, host: &Host) -> Option<Arch> {
    ctx.facts(&host.name)?.arch
}

/// Whether the run leaves the add-on out. Preflight has said so, by the same rule.
pub async fn is_skipped(ctx: &RunContext, add_on: AddOn) -> bool {
    let decide = async || {
        let wanted = crate::artifacts::add_on_images(ctx.cluster(), |host| arch_of(ctx, host));
        add_ons::skipped(ctx.cluster(), &ctx.artifacts.prefetch(&wanted).await).into_keys().collect()
    };
    ctx.progress.skipped_add_ons.get_or_init(decide).await.contains(&add_on.name)
}

/// Whether the add-on ought to work: this run installs it, or an earlier one did.
pub async fn is_in_use(ctx: &RunContext, add_on: AddOn) -> Result<bool> {
    Ok(ctx.cluster().has(add_on)
        && (!is_skipped(ctx, add_on).await || Receipt::read(&ctx.api, add_on.name).await?.is_some()))
}

/// The name under which the routers serve the probe pods.
pub fn probe_name(ctx: &RunContext) -> String {
    let label = hex::encode(&registry::derived(ctx, "name of the probe")[..8]);
    format!("probe-{label}.{}", ctx.cluster().apps.domain.as_deref().unwrap_or_default())
}

/// The values that the infra nodes' role label has. openshift-ansible's is `true`, and ours is empty.
fn infra_label_values(ctx: &RunContext) -> BTreeSet<String> {
    let infra = ctx.cluster().with_role(Role::Infra).into_iter();
    infra.filter_map(|host| host.node_labels().remove(INFRA_LABEL)).collect()
}

/// A field of a pod's spec that keeps it on the infra nodes. A node selector can name only one value.
fn on_infra_nodes(values: &BTreeSet<String>) -> Value {
    if values.len() <= 1 {
        let selector: BTreeMap<_, _> = values.iter().map(|value| (INFRA_LABEL, value)).collect();
        return json!({"field": "nodeSelector", "value": selector});
    }
    let terms = json!([{"matchExpressions": [{"key": INFRA_LABEL, "operator": "In", "values": values}]}]);
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    json!({"field": "affinity", "value": {"nodeAffinity": required}})
}

/// The image that the installer loads for `name`. An add-on that is skipped, or has its own, needs none.
pub async fn image_to_load(ctx: &RunContext, name: &str, arch: Arch) -> Result<Option<Image>> {
    if let Some(add_on) = AddOn::named(name)
        && (ctx.cluster().hosted.own_image(add_on).is_some() || is_skipped(ctx, add_on).await)
    {
        return Ok(None);
    }
    ctx.artifacts.image(name, arch).await.map(Some)
}

pub struct Hosted {
    add_on: AddOn,
    set: ObjectSet,
}

impl Hosted {
    pub fn new(target: Arc<Target>, add_on: AddOn) -> Self {
        let receipt = Receipt::new(add_on.name, (add_on == AddOn::REGISTRY).then(|| VOLUMES.to_owned()));
        let mut set = ObjectSet::new(target, &add_on.namespace(), Some(receipt));
        set.is_disposable = secrets::is_mounted_copy;
        Self { add_on, set }
    }

    async fn image(&self) -> Result<String> {
        let ctx = &self.set.target.ctx;
        if let Some(own) = ctx.cluster().hosted.own_image(self.add_on) {
            return Ok(own.to_owned());
        }
        let arch = ctx.cluster().add_on_nodes().into_iter().find_map(|host| arch_of(ctx, host));
        ctx.artifacts.reference(self.add_on.name, arch.context("no infra node could be read")?).await
    }
}

async fn wildcard(ctx: &RunContext) -> Result<Value> {
    let cluster = ctx.cluster();
    let name = format!("*.{}", cluster.apps.domain.as_deref().unwrap_or_default());
    let secret = TlsSecret::of(AddOn::ROUTER);
    let Some(files) = &cluster.hosted.router.certificate else {
        return secret.issued(ctx, &Leaf::server("router", [name]), &ctx.pki.kubernetes).await;
    };
    let Credential { cert, key } = Credential::read(files, &name).context("hosted.router.certificate")?;
    Ok(secrets::object(&secret.name, &[("tls.crt", &cert), ("tls.key", key.expose())]))
}

#[async_trait]
impl Op for Hosted {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (target, add_on) = (self.set.target.clone(), self.add_on);
        let ctx = &target.ctx;
        // A run must not move an installed add-on to an image that it cannot load, but comparing needs no image.
        let is_left_out =
            if ctx.options.only_examines { !is_in_use(ctx, add_on).await? } else { is_skipped(ctx, add_on).await };
        if is_left_out {
            return Ok(Vec::new());
        }
        let (mut wanted, mut values) = match add_on {
            it if it == AddOn::ROUTER => (vec![wildcard(ctx).await?], json!({"health_port": ROUTER_PORTS[2]})),
            it if it == AddOn::REGISTRY => (registry::secrets(ctx).await?, registry::values(ctx).await?),
            _ => (Vec::new(), json!({})),
        };
        values["image"] = self.image().await?.into();
        values["placement"] = on_infra_nodes(&infra_label_values(ctx));
        values["name"] = ctx.cluster().name_of(add_on).into();
        // For a site's template that mounts the Secrets themselves: the programs read a certificate only once.
        values["secrets_digest"] = sha256_hex(serde_json::to_string(&wanted)?).into();
        if let Some(copy) = secrets::mounted_copy(&wanted) {
            values["secret"] = copy["metadata"]["name"].clone();
            wanted.push(copy);
        }
        wanted.extend(manifests::render(
            &target,
            &format!("manifests/{}.yaml", add_on.name),
            json!({"add_on": values}),
        )?);
        if add_on == AddOn::ROUTER {
            let probe = json!({"probe": {"name": probe_name(ctx)}});
            wanted.extend(manifests::render(&target, "manifests/router-probe.yaml", probe)?);
        }
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }

    async fn settle(&self) -> Result<()> {
        let (target, subject) = (&self.set.target, format!("the {} to be ready", self.add_on.name));
        self.set.wait(&subject, READY_TIMEOUT).await?;
        let Reached::InCluster { proof } = self.add_on.reached else { return Ok(()) };
        target.wait(&subject, READY_TIMEOUT, |_| target.ctx.api.text(proof)).await.map(drop)
    }
}
