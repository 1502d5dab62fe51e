//! A rolling service's settings reach a host only with its restart, and are taken back if that fails. So no other host
//! has a bad file that its next reboot would start it with.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use super::Target;
use super::content::File;
use crate::cluster::paths::{PKI_DIR, STATE_DIR};
use crate::event::{Change, StepId};
use crate::playbook::ServiceSpec;
use crate::sync::lock;

/// By path.
type Withheld = BTreeMap<String, (Change, File)>;

#[derive(Default)]
pub struct Rollout {
    /// By the step that would write their files. Only a run that changes hosts has any.
    readers: OnceLock<HashMap<StepId, Vec<ServiceSpec>>>,
    /// By host and unit.
    withheld: Mutex<HashMap<(String, String), Withheld>>,
    /// The units that some host has run with their new settings for long enough.
    tried: Mutex<HashSet<String>>,
}

impl Rollout {
    pub fn begin(&self, readers: HashMap<StepId, Vec<ServiceSpec>>) {
        let _ = self.readers.set(readers);
    }

    /// Keeps a file for the service that reads it, if that has run on this host before. Otherwise gives it back.
    pub(super) fn withhold(&self, target: &Target, change: Change, file: File) -> Option<(Change, File)> {
        // A certificate is the installer's own work, and may be what an expired host is waiting for.
        let is_setting = change.path.is_some() && ![PKI_DIR, STATE_DIR].iter().any(|it| file.path.starts_with(it));
        let has_run = |service: &&ServiceSpec| target.facts().is_ok_and(|it| it.state.started.contains(&service.unit));
        let readers = self.readers.get().and_then(|readers| readers.get(&target.step)).into_iter().flatten();
        let reader = readers.filter(has_run).find(|service| is_setting && service.inputs.contains(&file.path));
        let Some((service, host)) = reader.zip(target.host.clone()) else { return Some((change, file)) };
        lock(&self.withheld).entry((host, service.unit.clone())).or_default().insert(file.path.clone(), (change, file));
        None
    }

    pub(super) fn withheld(&self, target: &Target, unit: &str) -> Vec<(Change, File)> {
        let key = (target.host.clone().unwrap_or_default(), unit.to_owned());
        lock(&self.withheld).get(&key).into_iter().flat_map(|files| files.values().cloned()).collect()
    }

    pub(super) fn has_tried(&self, unit: &str) -> bool {
        lock(&self.tried).contains(unit)
    }

    pub(super) fn note_tried(&self, unit: &str) {
        lock(&self.tried).insert(unit.to_owned());
    }
}
