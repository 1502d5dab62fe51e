//! What a dry run makes of each observation, given the changes that it has foreseen so far.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::event::{Change, Outcome};
use crate::plan::{Plan, Step};
use crate::playbook::OpSpec;

#[derive(Default)]
pub(super) struct Foreseen {
    /// Groups with a step that lacks something, so that what follows cannot be observed.
    incomplete: HashSet<usize>,
    /// The files that would be written, by host.
    files: HashMap<Option<String>, HashSet<String>>,
}

impl Foreseen {
    /// `observed` is `None` for a step that has nothing to observe.
    pub fn add(
        &mut self,
        plan: &Plan,
        step: &Step,
        observed: Option<Result<Vec<Change>>>,
    ) -> Result<(Outcome, Vec<Change>)> {
        let mut needed_groups = step.needs.iter().map(|need| plan.steps[plan.members(*need).start].group);
        let blind = needed_groups.any(|group| self.incomplete.contains(&group));
        if blind {
            self.incomplete.insert(step.group);
        }
        let mut changes = match observed {
            Some(Ok(changes)) => changes,
            Some(Err(error)) if !blind => return Err(error),
            _ => return Ok((Outcome::Unknown, Vec::new())),
        };
        let files = self.files.entry(step.host.clone()).or_default();
        if let OpSpec::Service(service) | OpSpec::EtcdMember(service) = &step.spec.op
            && !changes.iter().any(|change| change.missing || change.disruptive)
        {
            let edited: Vec<&String> = service.inputs.iter().filter(|input| files.contains(*input)).collect();
            changes.extend((!edited.is_empty()).then(|| service.restart_for(edited)));
        }
        files.extend(changes.iter().filter_map(|change| change.path.clone()));
        if changes.iter().any(|change| change.missing) {
            self.incomplete.insert(step.group);
        }
        Ok((if changes.is_empty() { Outcome::Ok } else { Outcome::WouldChange }, changes))
    }
}
