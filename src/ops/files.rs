//! Small files on a host. All of a step's files are written out before any replaces an old one.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::content::File;
use super::{Op, Target, content, values};
use crate::event::Change;
use crate::host::{Edit, HostFile, Query};
use crate::playbook::FileSpec;

pub struct Files {
    target: Arc<Target>,
    specs: Vec<FileSpec>,
    pending: Vec<File>,
}

impl Files {
    pub fn new(target: Arc<Target>, specs: Vec<FileSpec>) -> Self {
        Self { target, specs, pending: Vec::new() }
    }
}

#[async_trait]
impl Op for Files {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let target = &*self.target;
        let (mut wanted, mut credentials) = (Vec::new(), Vec::new());
        for spec in &self.specs {
            match spec {
                FileSpec::Template { path, template, mode } => {
                    let text = target.ctx.inputs.templates.render(template, &values::for_template(target)?)?;
                    wanted.push(File { mode: mode.unwrap_or(0o644), ..File::public(path, text) });
                }
                FileSpec::Content { content } => wanted.extend(content::files(*content, target).await?),
                FileSpec::Credential { credential } => credentials.push(content::credential(*credential, target)?),
            }
        }
        let mut paths: Vec<String> = wanted.iter().map(|file| file.path.clone()).collect();
        paths.extend(credentials.iter().flat_map(|credential| credential.paths()));
        let held = target.client()?.state(Query { texts: &paths, ..Query::default() }).await?.texts(&paths);
        for credential in &credentials {
            wanted.extend(credential.files(&held)?);
        }
        let differing = wanted.into_iter().filter_map(|file| Some((difference(&file, held.get(&file.path))?, file)));
        let (changes, pending) =
            differing.filter_map(|(change, file)| target.ctx.progress.rollout.withhold(target, change, file)).unzip();
        self.pending = pending;
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        self.target.client()?.apply(Edit::new("write files").write(self.pending.iter().map(File::parts))).await
    }
}

fn difference(wanted: &File, held: Option<&HostFile>) -> Option<Change> {
    let mut change = Change::to_file(&wanted.path, held.is_some());
    match held {
        Some(held) if held.text == wanted.text && held.mode == wanted.mode => return None,
        Some(held) if held.text == wanted.text => {
            return Some(Change::new(format!(
                "set the mode of {} from {:o} to {:o}",
                wanted.path, held.mode, wanted.mode
            )));
        }
        _ => change.summary += &wanted.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default(),
    }
    let old = held.map_or("", |held| &held.text);
    let was_private = held.is_some_and(|held| held.mode & 0o004 == 0) && !wanted.is_plain;
    let is_pem = old.contains("-----BEGIN") || wanted.text.contains("-----BEGIN");
    if !wanted.is_secret() && !was_private && !is_pem {
        change.diff =
            Some(similar::TextDiff::from_lines(old, &wanted.text).unified_diff().context_radius(2).to_string());
    }
    Some(change)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(text: &str, mode: u32) -> HostFile {
        HostFile { mode, text: text.into() }
    }

    #[test]
    fn a_secret_has_no_diff() {
        let public = difference(&File::public("/a", "new\n"), Some(&held("old\n", 0o644))).unwrap();
        assert_eq!(public.diff.unwrap(), "@@ -1 +1 @@\n-old\n+new\n");
        assert_eq!(difference(&File::secret("/a", "new\n"), Some(&held("old\n", 0o644))).unwrap().diff, None);
        assert_eq!(difference(&File::public("/a", "new\n"), Some(&held("old\n", 0o600))).unwrap().diff, None);
    }

    #[test]
    fn a_loosened_mode_is_drift() {
        assert_eq!(difference(&File::secret("/a", "key"), Some(&held("key", 0o600))), None);
        let change = difference(&File::secret("/a", "key"), Some(&held("key", 0o644))).unwrap();
        assert_eq!(change.summary, "set the mode of /a from 644 to 600");
    }
}
