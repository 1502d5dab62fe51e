//! A systemd service that is enabled, running, and was last started with its present inputs.
//! The host remembers those inputs' digests, so a restart that is owed survives the installer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::target::Hopeless;
use super::{Op, Target, proof};
use crate::cluster::paths::STATE_DIR;
use crate::event::Change;
use crate::playbook::ServiceSpec;
use crate::text::quote;

const READY_TIMEOUT: Duration = Duration::from_secs(120);
/// How often a unit may exit while it is waited for.
const MOST_EXITS: u32 = 3;

pub struct Service {
    target: Arc<Target>,
    spec: ServiceSpec,
    /// The `systemctl` verb that is owed, if any.
    verb: Option<&'static str>,
    /// It was seen to be ready, and has been left alone since.
    is_ready: bool,
}

impl Service {
    pub fn new(target: Arc<Target>, spec: ServiceSpec) -> Self {
        Self { target, spec, verb: None, is_ready: false }
    }

    fn preamble(&self) -> String {
        format!(
            r#"unit={}.service
stamp={STATE_DIR}/services/${{unit%.service}}
link=/etc/systemd/system/multi-user.target.wants/$unit
inputs=({})
"#,
            quote(&self.spec.unit),
            self.spec.inputs.iter().map(quote).collect::<Vec<_>>().join(" ")
        )
    }

    async fn property(&self, name: &str) -> Result<String> {
        let script = format!("systemctl show --value -p {name} -- {}.service", quote(&self.spec.unit));
        Ok(self.target.read(&script).await?.trim().to_owned())
    }
}

#[async_trait]
impl Op for Service {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let script = self.preamble()
            + r#"if [[ -L $link ]]; then echo enabled; else echo disabled; fi
known=; [[ ! -f $stamp ]] || IFS= read -rd '' known <"$stamp" || true
find_digests "${inputs[@]}"
for path in "${inputs[@]}"; do [[ $known == *"${digest_of[$path]:-absent} $path"$'\n'* ]] || echo "$path"; done"#;
        let printed = self.target.read(&script).await?;
        let mut lines = printed.lines();
        let (unit, enabled, edited) = (&self.spec.unit, lines.next() == Some("enabled"), lines.collect::<Vec<_>>());
        // A service that answers is running, so systemd need not be asked.
        self.is_ready = edited.is_empty() && self.healthy().await.is_ok();
        let active = self.is_ready || matches!(&*self.property("ActiveState").await?, "active" | "reloading");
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
        let mut script = self.preamble()
            + r#"look() { state=$(exec systemctl show -p LoadState -p NeedDaemonReload -p FragmentPath -- "$unit"); }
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
                r#"started_with=$(digests "${{inputs[@]}}")
systemctl {verb} -- "$unit" 2>/dev/null || {{ echo "$unit did not {verb}:"; journalctl -q -o cat -n 5 -u "$unit"; exit 1; }} >&2
replace_file "$stamp" 644 <<<"$started_with""#
            );
        }
        self.target.change(&script).await.map(drop)
    }

    async fn settle(&self) -> Result<()> {
        let Some(ready) = self.spec.ready.filter(|_| !self.is_ready) else { return Ok(()) };
        // When the unit's count of restarts was last read, and what it was at first.
        let watch = &Mutex::new((Duration::ZERO, None));
        let look = |waited: Duration| async move {
            let Err(error) = self.healthy().await else { return Ok(()) };
            if watch.lock().is_ok_and(|watch| waited > watch.0 + Duration::from_secs(1)) {
                let restarts: u32 = self.property("NRestarts").await?.parse().unwrap_or(0);
                let mut watch = watch.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                watch.0 = waited;
                if restarts >= *watch.1.get_or_insert(restarts) + MOST_EXITS {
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
