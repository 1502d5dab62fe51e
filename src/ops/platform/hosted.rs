//! The router, the registry and the console: a template each, and the Secrets that it mounts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{TlsSecret, VOLUMES, namespace, registry, secrets};
use crate::artifacts::{Image, add_ons};
use crate::cluster::{AddOn, Arch, Host, ROUTER_PORTS, Role};
use crate::event::Change;
use crate::kube::receipt::Receipt;
use crate::ops::object_set::ObjectSet;
use crate::ops::objects;
use crate::ops::{Goal, Op, Target};
use crate::pki::{Credential, Leaf};
use crate::text::sha256_hex;

const READY_TIMEOUT: Duration = Duration::from_secs(300);

fn arch_of(goal: &Goal, host: &Host) -> Option<Arch> {
    goal.facts(&host.name)?.arch
}

/// Whether the run leaves the add-on out. Preflight has said so, by the same rule.
pub async fn is_skipped(goal: &Goal, add_on: AddOn) -> bool {
    let decide = async || {
        let wanted = add_ons::wanted_images(goal.cluster(), |host| arch_of(goal, host));
        add_ons::skipped(goal.cluster(), &goal.artifacts.prefetch(&wanted).await).into_keys().collect()
    };
    goal.skipped_add_ons.get_or_init(decide).await.contains(&add_on)
}

/// The image that the installer loads for `name`. An add-on that is skipped, or has its own, needs none.
pub async fn image_to_load(goal: &Goal, name: &str, arch: Arch) -> Result<Option<Image>> {
    if let Some(add_on) = AddOn::named(name)
        && (goal.cluster().hosted.own_image(add_on).is_some() || is_skipped(goal, add_on).await)
    {
        return Ok(None);
    }
    goal.artifacts.image(name, arch).await.map(Some)
}

pub struct Hosted {
    add_on: AddOn,
    set: ObjectSet,
}

impl Hosted {
    pub fn new(target: Arc<Target>, add_on: AddOn) -> Self {
        let receipt = Receipt::new(add_on.name(), (add_on == AddOn::Registry).then(|| VOLUMES.to_owned()));
        let mut set = ObjectSet::new(target, &namespace(add_on), Some(receipt));
        set.is_disposable = secrets::is_mounted_copy;
        Self { add_on, set }
    }

    async fn image(&self) -> Result<String> {
        let goal = &self.set.target.goal;
        if let Some(own) = goal.cluster().hosted.own_image(self.add_on) {
            return Ok(own.to_owned());
        }
        let arch = goal.cluster().with_role(Role::Infra).into_iter().find_map(|host| arch_of(goal, host));
        Ok(goal.artifacts.image(self.add_on.name(), arch.context("no infra node could be read")?).await?.reference)
    }
}

async fn wildcard(goal: &Goal) -> Result<Value> {
    let cluster = goal.cluster();
    let name = format!("*.{}", cluster.apps.domain.as_deref().unwrap_or_default());
    let secret = TlsSecret::of(AddOn::Router);
    let Some(files) = &cluster.hosted.router.certificate else {
        return secret.issued(goal, &Leaf::server("router", [name]), &goal.pki.kubernetes).await;
    };
    let Credential { cert, key } = Credential::read(files, &name).context("hosted.router.certificate")?;
    Ok(secrets::object(&secret.name, &[("tls.crt", &cert), ("tls.key", key.expose())]))
}

#[async_trait]
impl Op for Hosted {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (target, add_on) = (self.set.target.clone(), self.add_on);
        let goal = &target.goal;
        if is_skipped(goal, add_on).await {
            return Ok(Vec::new());
        }
        let (mut wanted, mut values) = match add_on {
            AddOn::Router => (vec![wildcard(goal).await?], json!({"health_port": ROUTER_PORTS[2]})),
            AddOn::Registry => (registry::secrets(goal).await?, registry::values(goal).await?),
            AddOn::Console => (Vec::new(), json!({})),
        };
        values["image"] = self.image().await?.into();
        values["name"] = goal.cluster().name_of(add_on).into();
        // For a site's template that mounts the Secrets themselves: the programs read a certificate only once.
        values["secrets_digest"] = sha256_hex(serde_json::to_string(&wanted)?).into();
        if let Some(copy) = secrets::mounted_copy(&wanted) {
            values["secret"] = copy["metadata"]["name"].clone();
            wanted.push(copy);
        }
        wanted.extend(objects::render(
            &target,
            &format!("manifests/{}.yaml", add_on.name()),
            json!({"add_on": values}),
        )?);
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }

    async fn settle(&self) -> Result<()> {
        self.set.wait(&format!("the {} to be ready", self.add_on.name()), READY_TIMEOUT).await
    }
}
