//! Which rolling services a step's files are written for.

use std::collections::{HashMap, HashSet};

use super::{Need, Plan};
use crate::event::StepId;
use crate::playbook::{OpSpec, ServiceSpec};

/// By the name of a step that writes files: the rolling services that follow it on its host, within its phase.
pub fn rolling_readers(plan: &Plan) -> HashMap<StepId, Vec<ServiceSpec>> {
    let mut readers: HashMap<StepId, Vec<ServiceSpec>> = HashMap::new();
    for step in plan.steps.iter().filter(|step| step.spec.roll) {
        let (OpSpec::Service(service) | OpSpec::EtcdMember(service)) = &step.spec.op else { continue };
        let (mut open, mut seen) = (step.needs.clone(), HashSet::new());
        while let Some(need) = open.pop() {
            let Need::Step(index) = need else { continue };
            let earlier = &plan.steps[index];
            if earlier.phase == step.phase && earlier.host == step.host && seen.insert(index) {
                open.extend(&earlier.needs);
                if matches!(earlier.spec.op, OpSpec::Files(_)) {
                    readers.entry(earlier.id.clone()).or_default().push(service.clone());
                }
            }
        }
    }
    readers
}
