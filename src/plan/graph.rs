//! The steps of a plan, and what each needs.

use std::sync::Arc;

use crate::event::{PhaseInfo, StepId};
use crate::playbook::StepSpec;

#[derive(Debug)]
pub struct Plan {
    /// The phases that have steps, in order.
    pub phases: Vec<PhaseInfo>,
    /// By phase, then as in the playbook, then by host.
    pub steps: Vec<Step>,
    /// The copies of each playbook step, as ranges of `steps`.
    pub groups: Vec<Group>,
}

#[derive(Debug)]
pub struct Group {
    /// Such as `etcd/config`.
    pub name: String,
    pub steps: std::ops::Range<usize>,
}

#[derive(Debug)]
pub struct Step {
    pub id: StepId,
    pub phase: usize,
    pub group: usize,
    pub host: Option<String>,
    /// The catalog service that it installs.
    pub service: Option<String>,
    pub spec: Arc<StepSpec>,
    pub needs: Vec<Need>,
}

/// Needs on many hosts name the group, so that the graph's size is linear in the hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Step(usize),
    All(usize),
    Any(usize),
    After(usize),
}

impl Plan {
    /// The steps that a need names.
    pub fn members(&self, need: Need) -> std::ops::Range<usize> {
        match need {
            Need::Step(step) => step..step + 1,
            Need::All(group) | Need::Any(group) | Need::After(group) => self.groups[group].steps.clone(),
        }
    }

    pub fn name_of(&self, need: Need) -> &str {
        match need {
            Need::Step(step) => self.steps[step].id.as_str(),
            Need::All(group) | Need::Any(group) | Need::After(group) => &self.groups[group].name,
        }
    }
}
