//! The CA and the tokens in the projected volumes of a node's pods, as the node's disk has them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::config_maps::ROOT_CA;
use super::tokens::is_signed_by;
use crate::event::Change;
use crate::host::Edit;
use crate::kube::{items, text_at};
use crate::ops::{Op, Target};
use crate::pki::certificates;
use crate::text::list;

/// A kubelet brings each pod's volumes up to date within 90 s.
const TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ca,
    Token,
}

pub struct PodVolumes {
    target: Arc<Target>,
    kinds: Vec<Kind>,
}

impl PodVolumes {
    pub fn new(target: Arc<Target>, new_ca: bool, new_tokens: bool) -> Self {
        let kinds = [new_ca.then_some(Kind::Ca), new_tokens.then_some(Kind::Token)];
        Self { target, kinds: kinds.into_iter().flatten().collect() }
    }

    /// Each file's path, kind and pod.
    async fn files(&self) -> Result<Vec<(String, Kind, String)>> {
        let (ctx, node, mut files) = (&self.target.ctx, &self.target.host()?.name, Vec::new());
        for pod in ctx.api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")).await? {
            if matches!(text_at(&pod, "/status/phase"), "Succeeded" | "Failed")
                || pod["metadata"]["deletionTimestamp"].is_string()
            {
                continue;
            }
            let name = ["/metadata/namespace", "/metadata/name"].map(|field| text_at(&pod, field)).join("/");
            let volumes =
                format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~projected", text_at(&pod, "/metadata/uid"));
            for volume in items(&pod, "/spec/volumes") {
                for source in items(volume, "/projected/sources") {
                    let (kind, path) = match source["configMap"]["name"] == ROOT_CA {
                        true => (Kind::Ca, source["configMap"]["items"][0]["path"].as_str().or(Some("ca.crt"))),
                        false => (Kind::Token, source["serviceAccountToken"]["path"].as_str()),
                    };
                    // A line break in a tenant's path would garble the host's list of files.
                    let path = path.filter(|path| self.kinds.contains(&kind) && !path.contains(char::is_whitespace));
                    files.extend(
                        path.map(|path| (format!("{volumes}/{}/{path}", text_at(volume, "/name")), kind, name.clone())),
                    );
                }
            }
        }
        Ok(files)
    }

    /// The pods that have an old file, with its kind.
    async fn stale(&self) -> Result<Vec<(Kind, String)>> {
        let (pki, files) = (&self.target.ctx.pki, self.files().await?);
        let held = self.target.client()?.read_files(&Vec::from_iter(files.iter().map(|file| file.0.clone()))).await?;
        let (key_id, cas) = (pki.token_key_id()?, certificates(&pki.kubernetes.cert));
        let is_old = |(path, kind, _): &(String, Kind, String)| {
            held.get(path).is_some_and(|file| match kind {
                Kind::Ca => !cas.iter().all(|ca| file.text.contains(ca)),
                Kind::Token => !is_signed_by(&file.text, &key_id),
            })
        };
        Ok(files.into_iter().filter(is_old).map(|(_, kind, pod)| (kind, pod)).collect())
    }
}

#[async_trait]
impl Op for PodVolumes {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let has_old_token =
            self.kinds.contains(&Kind::Token) && self.stale().await?.iter().any(|it| it.0 == Kind::Token);
        Ok(Vec::from_iter(has_old_token.then(|| Change::new("restart kubelet, which renews its pods' tokens"))))
    }

    /// A kubelet keeps a token for 80% of its life, and forgets them all when it starts.
    async fn apply(&mut self) -> Result<()> {
        self.target.client()?.apply(Edit::new("restart the kubelet").systemctl("restart", "kubelet")).await
    }

    async fn settle(&self) -> Result<()> {
        let look = |_| async {
            let stale = self.stale().await?;
            ensure!(stale.is_empty(), "the pod {} has an old one", list(stale.into_iter().map(|it| it.1), 3));
            Ok(())
        };
        self.target.wait("the node's pods to get the new CA or token", TIMEOUT, look).await
    }
}
