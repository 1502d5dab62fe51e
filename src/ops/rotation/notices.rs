//! What the operator is told of a rotation: before it, between its stages and after it.

use anyhow::Result;

use super::clients::{self, Of};
use super::tokens;
use crate::cluster::AddOn;
use crate::event::{Key, Operation, Stage};
use crate::finding::{Finding, Id};
use crate::installed::DESTROYS;
use crate::ops::RunContext;
use crate::pki::Rotation;

/// The inventory's flag that points a component at other files than those which a rotation replaces.
fn own_flag(ctx: &RunContext, key: Key) -> Option<&String> {
    let names: &[&str] = match key {
        Key::Ca => &["client-ca-file", "root-ca-file", "cluster-signing-cert-file", "etcd-cafile", "trusted-ca-file"],
        Key::ServiceAccount => {
            &["service-account-key-file", "service-account-signing-key-file", "service-account-private-key-file"]
        }
        Key::Encryption => &["encryption-provider-config"],
    };
    let settings = &ctx.cluster().kubernetes;
    let all = [&settings.api_server_flags, &settings.controller_manager_flags, &settings.etcd_flags];
    all.into_iter().flat_map(|flags| flags.keys()).find(|flag| names.contains(&flag.as_str()))
}

pub(super) fn is_the_sites(ctx: &RunContext, key: Key) -> bool {
    own_flag(ctx, key).is_some()
}

fn current(ctx: &RunContext) -> Option<&Rotation> {
    let is_rotating = matches!(ctx.inputs.operation, Operation::Rotate { .. });
    ctx.pki.keyring.as_ref()?.rotation.as_ref().filter(|_| is_rotating)
}

pub fn unfinished(ctx: &RunContext) -> Option<Finding> {
    let Rotation { key, stage, .. } = ctx.pki.keyring.as_ref()?.unfinished()?;
    let message = format!(
        "The rotation of the {} has stopped in its stage `{}`. Old credentials may still work.",
        key.noun(),
        stage.name()
    );
    Some(Finding::warning(Id::RotationUnfinished, message).fix(format!("Run `installer rotate {}`.", key.name())))
}

/// Whether another stage follows the one that this run has proven.
pub fn goes_on(ctx: &RunContext) -> bool {
    let Operation::Rotate { stop_after, .. } = ctx.inputs.operation else { return false };
    current(ctx).is_some_and(|rotation| rotation.stage < stop_after.unwrap_or(Stage::Retire))
}

/// Who needs something new, and what becomes of them.
async fn affected(ctx: &RunContext, key: Key, is_ahead: bool) -> Result<Vec<String>> {
    let (cluster, mut lines) = (ctx.cluster(), Vec::new());
    match key {
        Key::Encryption => {}
        Key::ServiceAccount => {
            lines.push("tokens from `kubectl create token`, the console's logins with them too".to_owned());
            lines.push("programs that read their pod's token only once: restart them".to_owned());
            let secrets = tokens::in_secrets(ctx).await?.into_iter();
            lines.extend(secrets.map(|(name, _)| format!("copies of the token in the Secret {name}")));
        }
        Key::Ca => {
            lines.push("every kubeconfig: `installer kubeconfig` writes a new one".to_owned());
            lines.push(
                "certificates that were signed through the API, and etcd's clients outside the cluster".to_owned(),
            );
            if cluster.has(AddOn::ROUTER) && cluster.hosted.router.certificate.is_none() {
                lines.push("browsers and clients that trust the CA for the router's certificate".to_owned());
            }
            if cluster.has(AddOn::REGISTRY) {
                lines.push("copies of the registry's generated passwords, which change with the CA".to_owned());
            }
            for of in [Of::Api, Of::Etcd] {
                for client in clients::find(&ctx.api, of).await? {
                    match client.workload {
                        None => lines.push(format!("{}: restart its pods yourself", client.name)),
                        Some(_) if is_ahead => lines.push(format!("{}: it is restarted", client.name)),
                        Some(_) => {}
                    }
                }
            }
        }
    }
    Ok(lines)
}

pub async fn obstacles(ctx: &RunContext) -> Vec<Finding> {
    let Some(Rotation { key, stage, .. }) = current(ctx) else {
        let is_restore = matches!(ctx.inputs.operation, Operation::Restore { .. });
        return unfinished(ctx).into_iter().chain(is_restore.then(|| older_keys(ctx)).flatten()).collect();
    };
    let refusal = |message: String| Finding::error(Id::RotationRefused, message);
    if !ctx.installed.etcd.created {
        return vec![refusal("No cluster is installed on these hosts.".into()).fix("Run `installer apply`.")];
    }
    if let Some(flag) = own_flag(ctx, *key) {
        let message =
            format!("The inventory sets `{flag}`, so the cluster does not use the installer's {}.", key.noun());
        return vec![refusal(message).fix("Rotate your own files, or take the flag out and run `installer apply`.")];
    }
    let missing = ctx.installed.listed.keys().filter(|host| ctx.host(host).is_none());
    let absent = Vec::from_iter(ctx.topology.left_out.iter().chain(missing));
    if !absent.is_empty() && *key != Key::Encryption {
        let message = "These hosts do not answer or are missing from the inventory, and would be locked out.";
        return vec![refusal(message.into()).on(absent)];
    }
    let what = match stage {
        Stage::Trust => "Stage 1 of 3: every component learns the new",
        Stage::Reissue => "Stage 2 of 3: everything is issued with the new",
        Stage::Retire => "Stage 3 of 3: every component drops the old",
    };
    let mut findings = vec![Finding::info(Id::RotationStage, format!("{what} {}.", key.noun())).fix("")];
    if *key != Key::Encryption && *stage == Stage::Trust {
        let lines = affected(ctx, *key, true).await.unwrap_or_else(|error| vec![format!("not known: {error:#}")]);
        let message = format!("All that comes from the old {} stops working. This affects:", key.noun());
        let fix = "To prepare them in between, give `--stop-after trust` or `--stop-after reissue`.";
        findings.push(Finding::warning(DESTROYS, message).evidence(lines).fix(fix));
    }
    findings
}

/// With the masters lost, a restore has only the backup's keys, and the nodes show that there were newer ones.
fn older_keys(ctx: &RunContext) -> Option<Finding> {
    let own = crate::probe::facts::Certificate::parse(&ctx.pki.kubernetes.cert);
    let held = ctx.survey.values().flatten().filter_map(|facts| facts.certificates.get("ca.crt"));
    let is_newer = |ca: &crate::probe::facts::Certificate| ca.is_readable() && ca.fingerprint != own.fingerprint;
    let message = "The hosts have another CA than the backup. The backup's comes back, and its credentials work again.";
    let fix = "Restore a newer backup, or run `installer rotate ca` afterwards.";
    held.into_iter().any(is_newer).then(|| Finding::warning(Id::RotationUndone, message).fix(fix))
}

/// After a command's last stage.
pub async fn outcome(ctx: &RunContext) -> Option<Finding> {
    let Rotation { key, stage, .. } = current(ctx).filter(|_| !goes_on(ctx))?;
    let (noun, go_on) = (key.noun(), format!("When they are ready, run `installer rotate {}`.", key.name()));
    let lines = affected(ctx, *key, false).await.unwrap_or_default();
    let (message, fix) = match stage {
        Stage::Retire => (format!("The cluster has only its new {noun}."), "Take a new backup: `installer backup`."),
        _ => (format!("The stage `{}` is done: the old and the new {noun} both work.", stage.name()), go_on.as_str()),
    };
    let message = if lines.is_empty() { message } else { format!("{message} These need something new:") };
    Some(Finding::info(Id::RotationStage, message).evidence(lines).fix(fix))
}
