//! What a change of keys takes besides the hosts' files: in `installer rotate`, and in a restore across one.

mod clients;
mod config_maps;
mod notices;
mod secrets;
mod tokens;
mod volumes;

use std::sync::Arc;

use super::op::Nothing;
use super::{Op, Target};
use crate::event::{Key, Operation, Stage};
use crate::playbook::Rotating;
use clients::{Clients, Of};

pub(super) use notices::obstacles;
pub use notices::{goes_on, outcome, unfinished};

pub(super) fn op(target: Arc<Target>, part: Rotating) -> Box<dyn Op> {
    let (ctx, keyring) = (target.ctx.clone(), target.ctx.pki.keyring.as_ref());
    let (stage, restore) = match ctx.inputs.operation {
        Operation::Rotate { .. } => (keyring.and_then(|it| it.unfinished()).map(|it| (it.key, it.stage)), None),
        _ => (None, keyring.and_then(|it| it.restored).filter(|(_, affects_pods)| *affects_pods)),
    };
    let is_in = |key, stages: &[Stage]| stage.is_some_and(|(own, stage)| own == key && stages.contains(&stage));
    let concerns =
        |key, stages: &[Stage]| is_in(key, stages) || (restore.is_some() && !notices::is_the_sites(&ctx, key));
    let mark = || match restore {
        Some((began, _)) => format!("restore-{began}"),
        None => crate::digest::sha256_hex(&ctx.pki.kubernetes.cert)[..12].to_owned(),
    };
    let (new_ca, new_tokens) = (concerns(Key::Ca, &[Stage::Trust]), concerns(Key::ServiceAccount, &[Stage::Reissue]));
    match part {
        Rotating::Secrets if is_in(Key::Encryption, &[Stage::Reissue]) => Box::new(secrets::Rewrite::new(target)),
        Rotating::SecretsReadable if is_in(Key::Encryption, &[Stage::Retire]) => {
            Box::new(secrets::Rewrite::new(target))
        }
        Rotating::CaConfigMaps if concerns(Key::Ca, &[Stage::Trust, Stage::Reissue, Stage::Retire]) => {
            Box::new(config_maps::CaConfigMaps::new(target))
        }
        Rotating::TokenSecrets if new_tokens => Box::new(tokens::TokenSecrets(target)),
        Rotating::PodVolumes if new_ca || new_tokens => Box::new(volumes::PodVolumes::new(target, new_ca, new_tokens)),
        Rotating::ApiClients if new_ca => Box::new(Clients::new(target, Of::Api, mark())),
        Rotating::ApiClients if new_tokens => Box::new(tokens::Reload),
        Rotating::EtcdClients if concerns(Key::Ca, &[Stage::Trust, Stage::Reissue]) => {
            Box::new(Clients::new(target, Of::Etcd, mark()))
        }
        _ => Box::new(Nothing),
    }
}
