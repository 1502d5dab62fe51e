//! `batched_with`: hosts go through a stretch of steps a few at a time. The order is part of the
//! graph, so a host that fails holds up all that are behind it.

use super::{Need, Plan};
use crate::cluster::{Cluster, Role};

/// The hosts with these roles go singly and in this order, as there are few of each.
const SINGLY: [Role; 5] = [Role::Master, Role::Etcd, Role::LoadBalancer, Role::Nfs, Role::Infra];

/// Only the `chosen` steps count: one that is left out would let those behind it start at once.
pub fn chain_batches(plan: &mut Plan, cluster: &Cluster, batch: usize, chosen: &[bool]) {
    for group in 0..plan.groups.len() {
        let starts: Vec<usize> = plan.groups[group].steps.clone().filter(|step| chosen[*step]).collect();
        let Some(first) = starts.first().map(|step| &plan.steps[*step]) else { continue };
        let Some(end) = &first.spec.batched_with else { continue };
        let end = format!("{}/{}", plan.phases[first.phase].id, end.get_ref());
        let Some(ends) = plan.groups.iter().find(|other| other.name == end).map(|other| other.steps.clone()) else {
            continue;
        };
        let rank = |step: &usize| {
            let host = cluster.host(plan.steps[*step].host.as_deref()?)?;
            SINGLY.iter().position(|role| host.has(*role))
        };
        let (mut singles, workers): (Vec<usize>, Vec<usize>) = starts.iter().partition(|step| rank(step).is_some());
        singles.sort_by_key(rank);
        let batches: Vec<&[usize]> = singles.chunks(1).chain(workers.chunks(batch.max(1))).collect();
        for pair in batches.windows(2) {
            let end_of = |start: &usize| {
                let found = plan.steps[ends.clone()].binary_search_by(|step| step.host.cmp(&plan.steps[*start].host));
                Some(Need::Step(ends.start + found.ok()?))
            };
            let needs: Vec<Need> = pair[0].iter().filter_map(end_of).collect();
            pair[1].iter().for_each(|step| plan.steps[*step].needs.extend(&needs));
        }
    }
}
