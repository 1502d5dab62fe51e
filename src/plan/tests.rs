use super::*;
use crate::cluster::Cluster;
use crate::event::Selection;
use crate::finding::BadInput;
use crate::playbook::{self, Playbook};
use crate::template::Templates;

pub fn lab_ha() -> Cluster {
    toml::from_str(include_str!("../../inventories/lab-ha.toml")).unwrap()
}

pub fn plan_of(cluster: &Cluster) -> Plan {
    compile(cluster, &playbook::load(None).unwrap(), &Templates::load(None).unwrap()).unwrap()
}

fn with_site_phase(steps: &str) -> Result<Plan, BadInput> {
    let mut playbooks = playbook::load(None).unwrap();
    playbooks.push(Playbook::parse("site.toml", &format!("id = 'site'\ntitle = 'Site'\norder = 200\n{steps}"))?);
    compile(&lab_ha(), &playbooks, &Templates::load(None).unwrap())
}

fn step(name: &str, needs: &str) -> String {
    format!("[[step]]\nname = '{name}'\non = 'all'\nneeds = ['{needs}']\nop.prove = 'endpoint'\n")
}

fn needs<'a>(plan: &'a Plan, name: &str) -> Vec<&'a str> {
    let step = plan.steps.iter().find(|step| step.id.as_str() == name).unwrap();
    step.needs.iter().map(|need| plan.name_of(*need)).collect()
}

#[test]
fn a_step_waits_for_its_own_host_only() {
    assert_eq!(
        needs(&plan_of(&lab_ha()), "etcd/service@master2.lab.test"),
        ["etcd/binaries@master2.lab.test", "etcd/config@master2.lab.test", "bootstrap/firewall@master2.lab.test"]
    );
}

#[test]
fn the_order_of_hosts_does_not_matter() {
    let mut reversed = lab_ha();
    reversed.hosts.reverse();
    assert_eq!(render(&plan_of(&reversed), Format::Json), render(&plan_of(&lab_ha()), Format::Json));
}

#[test]
fn an_unknown_step_gets_its_line_and_a_suggestion() {
    let mistake = with_site_phase(&step("a", "etcd/servise")).unwrap_err().0.remove(0);
    assert_eq!(mistake.location.unwrap().to_string(), "site.toml:7");
    assert_eq!(mistake.fix, "Did you mean `etcd/service`?");
}

#[test]
fn a_cycle_is_spelt_out() {
    let mistakes = with_site_phase(&[step("a", "b"), step("b", "c"), step("c", "b")].concat()).unwrap_err();
    assert_eq!(mistakes.to_string(), "Steps wait for each other in a cycle: site/b needs site/c needs site/b.");
}

#[test]
fn an_unknown_op_gets_its_line() {
    let mistake = with_site_phase("[[step]]\nname = 'a'\non = 'all'\nop.shell = 'ls'\n").unwrap_err().0.remove(0);
    assert_eq!(mistake.location.unwrap().line, 7);
}

#[test]
fn a_selection_takes_phases_and_short_host_names() {
    let (cluster, plan) = (lab_ha(), plan_of(&lab_ha()));
    let selection = Selection { phase: Some("etcd".into()), limit: vec!["master2".into()], from: None };
    let chosen = select(&plan, &cluster, &selection).unwrap();
    let names = plan
        .steps
        .iter()
        .zip(chosen)
        .filter(|(step, chosen)| *chosen && step.phase > 1)
        .map(|(step, _)| step.id.as_str());
    let own =
        ["binaries", "config", "service", "snapshots", "guard"].map(|step| format!("etcd/{step}@master2.lab.test"));
    assert_eq!(names.collect::<Vec<_>>(), [&own[..], &["etcd/space".to_owned()]].concat());

    let wrong = Selection { from: Some("master".into()), limit: vec!["node3x".into()], phase: None };
    assert_eq!(select(&plan, &cluster, &wrong).unwrap_err().0.len(), 2);
}

/// For each chosen host, those that it waits for at the step `start`.
fn batches(operation: &crate::event::Operation, start: &str, limit: &[&str]) -> Vec<String> {
    let (cluster, playbooks) = (lab_ha(), playbook::load(None).unwrap());
    let mut plan = compile_for(operation, &cluster, &playbooks, &Templates::load(None).unwrap()).unwrap();
    let limit = limit.iter().map(|host| host.to_string()).collect();
    let chosen = select(&plan, &cluster, &Selection { limit, ..Selection::default() }).unwrap();
    chain_batches(&mut plan, &cluster, operation.batch(), &chosen);
    let short = |id: &str| id.rsplit('@').next().unwrap().trim_end_matches(".lab.test").to_owned();
    let starts = plan.steps.iter().zip(chosen).filter(|(step, chosen)| *chosen && step.id.group() == start);
    let line = |(step, _): (&Step, bool)| {
        let before = needs(&plan, step.id.as_str()).into_iter().filter(|need| need.contains("/uncordon@"));
        format!("{}<{}", short(step.id.as_str()), Vec::from_iter(before.map(short)).join(","))
    };
    starts.map(line).collect()
}

#[test]
fn an_upgrade_drains_masters_and_routers_singly_and_then_workers_in_batches() {
    let upgrade = crate::event::Operation::Upgrade { batch: 2, drain_seconds: 1, began: 0 };
    assert_eq!(
        batches(&upgrade, "upgrade/drain", &[]).join(" "),
        "infra1<master3 infra2<infra1 master1< master2<master1 master3<master2 node1<infra2 node2<infra2"
    );
}

#[test]
fn maintenance_of_some_hosts_still_takes_masters_singly() {
    let maintain = crate::event::Operation::Maintain(crate::event::Maintenance { batch: 5, ..Default::default() });
    let order = batches(&maintain, "maintain/peers", &["master1", "master3", "lb", "node2"]);
    assert_eq!(order, ["lb<master3", "master1<", "master3<master1", "node2<lb"]);
}

#[test]
fn a_sites_playbook_adds_to_a_command_and_does_not_make_it_an_install() {
    let text = "id = 'site'\ntitle = 'Site'\norder = 1\nonly = 'backup'\n\
        step = [{ name = 'copy', on = 'masters', op.script = 'scripts/kernel.sh' }]";
    let mut playbooks = crate::playbook::load(None).unwrap();
    playbooks.insert(0, crate::playbook::Playbook::parse("site.toml", text).unwrap());
    let backup = crate::event::Operation::Backup { file: "a".into(), protection: Default::default() };
    let plan = compile_for(&backup, &lab_ha(), &playbooks, &crate::template::Templates::load(None).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(plan.phases.iter().map(|phase| &phase.id)), ["site", "init", "preflight", "backup"]);
}
