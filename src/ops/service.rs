//! A systemd service that is enabled, running, and was last started with its present inputs.
//! The host remembers those inputs' digests, so a restart that is owed survives the installer.

use std::collections::HashSet;
use std::slice::from_ref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::glance::{Question, Unit};
use super::target::Hopeless;
use super::{Op, Target, proof};
use crate::cluster::paths::STATE_DIR;
use crate::event::Change;
use crate::playbook::ServiceSpec;
use crate::text::quote;

const READY_TIMEOUT: Duration = Duration::from_secs(600);
/// How long a service may give no answer that it has not given before.
const STANDSTILL: Duration = Duration::from_secs(120);
/// How often a unit may exit while it is waited for.
const MOST_EXITS: u32 = 3;

pub struct Service {
    target: Arc<Target>,
    spec: ServiceSpec,
    /// The `systemctl` verb that is owed, if any.
    verb: Option<&'static str>,
    /// A line for each input: its digest, or `absent`, and its path.
    inputs: String,
}

impl Service {
    pub fn new(target: Arc<Target>, spec: ServiceSpec) -> Self {
        Self { target, spec, verb: None, inputs: String::new() }
    }

    /// The file that holds `inputs` as they were at the last start.
    fn stamp(&self) -> String {
        format!("{STATE_DIR}/services/{}", self.spec.unit)
    }

    async fn property(&self, name: &str) -> Result<String> {
        let script = format!("systemctl show --value -p {name} -- {}.service", quote(&self.spec.unit));
        Ok(self.target.read(&script).await?.trim().to_owned())
    }
}

/// What has been seen of a service that is not ready yet.
#[derive(Default)]
struct Watch {
    answers: HashSet<String>,
    progressed_at: Duration,
    restarts_read_at: Duration,
    first_restarts: Option<u32>,
}

impl Watch {
    fn stands_still(&mut self, answer: String, waited: Duration) -> bool {
        if self.answers.insert(answer) {
            self.progressed_at = waited;
        }
        waited > self.progressed_at + STANDSTILL
    }
}

#[async_trait]
impl Op for Service {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (unit, stamp) = (&self.spec.unit, self.stamp());
        let question = Question { texts: from_ref(&stamp), digested: &self.spec.inputs, units: from_ref(unit) };
        let seen = self.target.glance(question).await?;
        let line = |path: &String| format!("{} {path}\n", seen.file(path).map_or("absent", |file| &file.sha256));
        let started_with = seen.text(&stamp).unwrap_or_default();
        let edited: Vec<&String> = self.spec.inputs.iter().filter(|path| !started_with.contains(&line(path))).collect();
        self.inputs = self.spec.inputs.iter().map(line).collect();

        let Unit { enabled, active } = seen.unit(unit);
        let mut changes: Vec<Change> = (!enabled).then(|| Change::new(format!("enable {unit}"))).into_iter().collect();
        self.verb = None;
        if !active {
            // A restart also cuts short the pause of a unit that is between two failed starts.
            self.verb = Some("restart");
            changes.push(Change::missing(format!("start {unit}")));
        } else if !edited.is_empty() {
            self.verb = Some(self.spec.restart_verb());
            changes.push(self.spec.restart_for(edited));
        }
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        // `systemctl enable` would reload all units each time, which costs more than the start.
        let mut script = format!("unit={}.service\n", quote(&self.spec.unit))
            + r#"link=/etc/systemd/system/multi-user.target.wants/$unit
look() { state=$(systemctl show -p LoadState -p NeedDaemonReload -p FragmentPath -- "$unit"); }
look
[[ $state == *LoadState=loaded* && $state == *NeedDaemonReload=no* ]] || { systemctl daemon-reload; look; }
if [[ ! -L $link ]]; then
  [[ $state =~ FragmentPath=(/[[:graph:]]+) ]] || { echo "there is no unit $unit" >&2; exit 1; }
  [[ -d ${link%/*} ]] || mkdir -p "${link%/*}"
  ln -s -- "${BASH_REMATCH[1]}" "$link"
fi
"#;
        if let Some(verb) = self.verb {
            script += &format!(
                r#"systemctl {verb} -- "$unit" 2>/dev/null || {{ echo "$unit did not {verb}:"; journalctl -q -o cat -n 5 -u "$unit"; exit 1; }} >&2
replace_file {} 644 <<<{}"#,
                quote(self.stamp()),
                quote(self.inputs.trim_end())
            );
        }
        self.target.change(&script).await.map(drop)
    }

    async fn settle(&self) -> Result<()> {
        let Some(ready) = self.spec.ready else { return Ok(()) };
        let watch = &tokio::sync::Mutex::new(Watch::default());
        let look = |waited: Duration| async move {
            let Err(error) = self.healthy().await else { return Ok(()) };
            let mut watch = watch.lock().await;
            if watch.stands_still(format!("{error:#}"), waited) {
                bail!(Hopeless(format!("no progress in {} s: {error:#}", STANDSTILL.as_secs())));
            }
            if waited > watch.restarts_read_at + Duration::from_secs(1) {
                let restarts: u32 = self.property("NRestarts").await?.parse().unwrap_or(0);
                watch.restarts_read_at = waited;
                if restarts >= *watch.first_restarts.get_or_insert(restarts) + MOST_EXITS {
                    bail!(Hopeless(format!("{}.service keeps exiting", self.spec.unit)));
                }
            }
            Err(error)
        };
        self.target.wait(ready.subject(), READY_TIMEOUT, look).await
    }

    async fn healthy(&self) -> Result<()> {
        match self.spec.ready {
            Some(ready) => proof::look(ready, &self.target, Duration::ZERO).await,
            None => match self.property("ActiveState").await?.as_str() {
                "active" => Ok(()),
                state => bail!("{}.service is {state}", self.spec.unit),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_answer_is_progress_and_an_old_one_is_not() {
        let mut watch = Watch::default();
        let looks =
            [("refused", 0), ("two checks fail", 100), ("one check fails", 200), ("refused", 300), ("refused", 330)];
        let verdicts = looks.map(|(answer, at)| watch.stands_still(answer.to_owned(), Duration::from_secs(at)));
        assert_eq!(verdicts, [false, false, false, false, true]);
    }
}
