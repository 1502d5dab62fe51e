//! `batched_with`: hosts go through a stretch of steps a few at a time. The order is part of the
//! graph, so a host that fails holds up those behind it.

use super::{Need, Plan};
use crate::cluster::Cluster;

pub(super) fn chain(plan: &mut Plan, cluster: &Cluster, batch: usize) {
    let masters: Vec<&String> = cluster.masters().into_iter().map(|host| &host.name).collect();
    for group in 0..plan.groups.len() {
        let mut starts: Vec<usize> = plan.groups[group].steps.clone().collect();
        let Some(first) = starts.first().map(|step| &plan.steps[*step]) else { continue };
        let Some(end) = &first.spec.batched_with else { continue };
        let end = format!("{}/{}", plan.phases[first.phase].id, end.get_ref());
        let Some(ends) = plan.groups.iter().find(|other| other.name == end).map(|other| other.steps.clone()) else {
            continue;
        };
        let is_master = |step: usize| plan.steps[step].host.as_ref().is_some_and(|host| masters.contains(&host));
        starts.sort_by_key(|step| !is_master(*step));
        let singles = starts.iter().filter(|step| is_master(**step)).count();
        for place in 1..starts.len() {
            let before =
                if place <= singles { place - 1 } else { place.saturating_sub(batch).max(singles.saturating_sub(1)) };
            let host = &plan.steps[starts[before]].host;
            if let Ok(offset) = plan.steps[ends.clone()].binary_search_by(|step| step.host.cmp(host)) {
                plan.steps[starts[place]].needs.push(Need::Step(ends.start + offset));
            }
        }
    }
}
