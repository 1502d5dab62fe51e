//! For a run of part of the plan: is what it depends on really there?

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use super::step::{Hosts, healthy_once};
use crate::event::Outcome;
use crate::finding::{Finding, Id};
use crate::ops::RunContext;
use crate::plan::{Need, Plan, Step};
use crate::playbook::OpSpec;
use crate::text::count;

/// The step that writes the list of every node's pod range.
const ROUTES: &str = "node-join/network-config";

/// Observes the steps that the chosen ones depend on. Returns an outcome for each step that is not
/// chosen, and findings for what is missing or out of date.
pub(super) async fn confirm(plan: &Plan, chosen: &[bool], hosts: &dyn Hosts) -> (Vec<Option<Outcome>>, Vec<Finding>) {
    let mut known: Vec<Option<Outcome>> = chosen.iter().map(|chosen| (!chosen).then_some(Outcome::Ok)).collect();
    let needed = ancestors(plan, chosen);
    let looks = join_all(needed.iter().map(|step| look(&plan.steps[*step], hosts))).await;
    let (mut lacking, mut outdated) = (vec![None; chosen.len()], Vec::new());
    for (step, look) in needed.into_iter().zip(looks) {
        match look {
            Ok(drift) => outdated.extend(drift.map(|drift| format!("{}: {drift}", plan.steps[step].id))),
            Err(lack) => (known[step], lacking[step]) = (Some(Outcome::NotRun), Some(lack)),
        }
    }
    // Follows the needs down from the chosen steps. One of several is enough where `any` is asked for.
    let mut missing: Vec<usize> = walk(plan, chosen, |need| match need {
        Need::After(_) => false,
        Need::Any(_) => plan.members(need).all(|step| lacking[step].is_some()),
        Need::Step(_) | Need::All(_) => true,
    });
    missing.retain(|step| lacking[*step].is_some());
    let mut findings = Vec::new();
    if let Some(first) = missing.first() {
        let message = format!("The selected steps depend on {} not yet done.", count(missing.len(), "step"));
        let lacks = missing
            .iter()
            .map(|step| format!("{}: {}", plan.steps[*step].id, lacking[*step].as_deref().unwrap_or_default()));
        findings.push(
            Finding::error(Id::PlanMissingDependency, message)
                .on(missing.iter().filter_map(|step| plan.steps[*step].host.clone()))
                .evidence(lacks)
                .fix(format!(
                    "Include these hosts and start from the phase `{}`, or apply everything.",
                    plan.phases[plan.steps[*first].phase].id
                )),
        );
    } else if !outdated.is_empty() {
        let message = "Steps that were not selected differ from the inventory, and are left as they are.";
        findings.push(
            Finding::warning(Id::PlanLeftOut, message)
                .evidence(outdated)
                .fix("Run `installer apply` without `--from`, `--phase` and `--limit`."),
        );
    }
    (known, findings)
}

/// A node cannot join by itself: the others need a route to its pods.
pub(super) fn unrouted(plan: &Plan, chosen: &[bool], ctx: &RunContext) -> Option<Finding> {
    let hosts = |is_chosen: bool, is_listed: bool| {
        let steps =
            plan.steps.iter().zip(chosen).filter(move |(step, it)| step.id.group() == ROUTES && **it == is_chosen);
        let hosts =
            steps.filter_map(|(step, _)| step.host.as_ref()).filter(|host| !ctx.topology.left_out.contains(*host));
        hosts.filter(move |host| ctx.installed.listed.contains_key(*host) == is_listed).collect::<Vec<_>>()
    };
    let (joining, left_out) = (hosts(true, false), hosts(false, true));
    let message = format!(
        "`--limit` leaves out {}, which would have no route to a new node's pods.",
        count(left_out.len(), "node")
    );
    let fix = "Run `installer apply` without `--limit`. It restarts nothing on the other nodes.";
    (!joining.is_empty() && !left_out.is_empty())
        .then(|| Finding::error(Id::PlanMissingDependency, message).on(joining).fix(fix))
}

fn ancestors(plan: &Plan, chosen: &[bool]) -> Vec<usize> {
    walk(plan, chosen, |need| !matches!(need, Need::After(_)))
}

/// The steps that are not chosen and are reached from a chosen one through needs that `follow` accepts.
fn walk(plan: &Plan, chosen: &[bool], follow: impl Fn(Need) -> bool) -> Vec<usize> {
    let (mut seen, mut followed) = (chosen.to_vec(), HashSet::new());
    let mut open: Vec<usize> = (0..chosen.len()).filter(|step| chosen[*step]).collect();
    while let Some(step) = open.pop() {
        for need in plan.steps[step].needs.iter().filter(|need| followed.insert(**need) && follow(**need)) {
            open.extend(plan.members(*need).filter(|other| !std::mem::replace(&mut seen[*other], true)));
        }
    }
    (0..chosen.len()).filter(|step| seen[*step] && !chosen[*step]).collect()
}

/// Fails with what the step lacks, and otherwise gives the way in which it is out of date.
async fn look(step: &Step, hosts: &dyn Hosts) -> Result<Option<String>, String> {
    if hosts.leaves_out(step) {
        return Ok(None);
    }
    let look = async {
        let mut op = hosts.op(step, Arc::new(drop))?;
        if matches!(step.spec.op, OpSpec::Prove(_)) {
            // A request may be cut while the balancer takes a failing master out.
            healthy_once(&*op, 3, Duration::from_millis(500)).await?;
        }
        op.observe().await
    };
    let changes = look.await.map_err(|error| format!("{error:#}"))?;
    match changes.iter().find(|change| change.missing) {
        Some(lack) => Err(format!("still needs to {}", lack.summary)),
        None => Ok(changes.first().map(|change| format!("would {}", change.summary))),
    }
}
