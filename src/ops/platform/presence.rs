//! Whether an add-on that the inventory has is installed after all, and which image it runs.

use anyhow::{Context, Result};

use crate::artifacts::{NodeImage, add_ons};
use crate::cluster::{AddOn, AddOnImage, Arch, Host, Rival};
use crate::kube::receipt::Receipt;
use crate::kube::text_at;
use crate::ops::RunContext;

fn arch_of(ctx: &RunContext, host: &Host) -> Option<Arch> {
    ctx.facts(&host.name)?.arch
}

/// Whether the run lacks the add-on's image. Preflight has said so, by the same rule.
pub async fn is_skipped(ctx: &RunContext, add_on: AddOn) -> bool {
    let decide = async || {
        let wanted = crate::artifacts::add_on_images(ctx.cluster(), |host| arch_of(ctx, host));
        add_ons::skipped(ctx.cluster(), &ctx.artifacts.prefetch(&wanted).await).into_keys().collect()
    };
    ctx.progress.skipped_add_ons.get_or_init(decide).await.contains(&add_on.name)
}

pub async fn is_installed(ctx: &RunContext, add_on: AddOn) -> Result<bool> {
    Ok(Receipt::read(&ctx.api, add_on.name).await?.is_some())
}

/// Why an add-on that the inventory has is not installed, by this run or an earlier one.
pub async fn why_absent(ctx: &RunContext, add_on: AddOn) -> Result<Option<String>> {
    let is_skipped = is_skipped(ctx, add_on).await;
    if (!is_skipped && add_on.rival.is_none()) || is_installed(ctx, add_on).await? {
        return Ok(None);
    }
    Ok(match add_on.rival {
        Some(rival) if has_rival(ctx, add_on, rival).await? => Some(format!("the site has its own {}", rival.name)),
        _ => is_skipped.then(|| "skipped: its image is unavailable".to_owned()),
    })
}

/// Whether the add-on ought to work.
pub async fn is_in_use(ctx: &RunContext, add_on: AddOn) -> Result<bool> {
    Ok(ctx.cluster().has(add_on) && why_absent(ctx, add_on).await?.is_none())
}

async fn has_rival(ctx: &RunContext, add_on: AddOn, rival: Rival) -> Result<bool> {
    let helms = ctx.cluster().catalog.services.iter().filter_map(|service| service.helm.as_ref());
    let mut charts =
        helms.filter_map(|helm| helm.chart.clone().or(Some(helm.path.as_ref()?.file_name()?.display().to_string())));
    let is_its_kind = |kind: &str| {
        !kind.is_empty()
            && rival.collection.rsplit('/').next().is_some_and(|plural| plural.starts_with(&kind.to_lowercase()))
    };
    let mut objects = ctx.inputs.manifests.values().flatten();
    Ok(charts.any(|chart| rival.charts.iter().any(|word| chart.contains(word)))
        || objects.any(|it| it["metadata"]["name"] == rival.name && is_its_kind(text_at(it, "/kind")))
        // The receipt comes first, so an object that this very run has created is not taken for the site's.
        || (ctx.api.find(&format!("{}/{}", rival.collection, rival.name)).await?.is_some() && !is_installed(ctx, add_on).await?))
}

/// The image that the installer loads for `name`. An add-on that is skipped, or has its own, needs none.
pub async fn image_to_load(ctx: &RunContext, name: &str, arch: Arch) -> Result<Option<NodeImage>> {
    if let Some((add_on, image)) = AddOn::with_image(name)
        && (ctx.cluster().hosted.own_image(image).is_some() || is_skipped(ctx, add_on).await)
    {
        return Ok(None);
    }
    ctx.artifacts.node_image(name, arch).await.map(Some)
}

pub(super) async fn reference(ctx: &RunContext, image: &AddOnImage) -> Result<String> {
    if let Some(own) = ctx.cluster().hosted.own_image(image) {
        return Ok(own.to_owned());
    }
    let arch = ctx.cluster().nodes_with(image).into_iter().find_map(|host| arch_of(ctx, host));
    ctx.artifacts.reference(image.name, arch.context("no infra node could be read")?).await
}
