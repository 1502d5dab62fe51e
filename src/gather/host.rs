//! One host's state and logs, over SSH alone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use time::PrimitiveDateTime;
use time::macros::format_description;

use super::request::{COLLECTING, Haul, Request, within};
use super::sections::Sections;
use super::{certificates, logs, sections};
use crate::cluster::paths::UNITS;
use crate::cluster::{Host, LOCAL_BALANCER_PORT, Role};
use crate::diagnose::observations::{self, Endpoint, Etcd, FailedStep, Unit};
use crate::event::Concern;
use crate::finding::Finding;
use crate::host::{Call, HostClient};
use crate::kube::{Api, health, http};
use crate::remote::{ErrorKind, OVERLOAD_FACTOR, RemoteError};

const SCRIPT: &str = include_str!("scripts/state.sh");
const HAPROXY_STATS_PORT: u16 = 9000;
const HEALTH: Duration = Duration::from_secs(5);

pub(super) async fn collect(
    request: &Request<'_>,
    host: &Host,
    api: impl Future<Output = Option<Api>>,
) -> (observations::Host, Haul) {
    let mut haul = Haul::default();
    let mut seen = observations::Host {
        address: address_of(request, host),
        is_balancer: host.has(Role::LoadBalancer),
        is_etcd: request.cluster.is_etcd_member(host),
        restored: request.survey.get(&host.name).and_then(|it| it.as_ref().ok()).map_or(0, |it| it.state.generation()),
        ..observations::Host::default()
    };
    let remote = match (request.survey.get(&host.name), request.fleet.get(&host.name)) {
        (Some(Err(error)), _) => Err(error.clone()),
        (_, remote) => remote,
    };
    let remote = match remote {
        Ok(remote) => remote,
        Err(error) => {
            haul.left_out.push(format!("everything on {}: {}", host.name, error.message));
            return (observations::Host { unreachable: Some(unreachable(&error)), ..seen }, haul);
        }
    };
    let (endpoint, port) = endpoint(request, host);
    let arguments: Vec<String> = [endpoint.as_str()].iter().chain(UNITS).map(|word| (*word).to_owned()).collect();
    let state = sections::run(&remote, "collect the host's state", SCRIPT, &arguments, request.allows(COLLECTING));
    let readiness = async {
        let Some(api) = api.await else { return (None, None) };
        let ask = async |target: &str, port| {
            let mut tries = if request.deadline.is_none() { OVERLOAD_FACTOR } else { 1 };
            loop {
                let asked = Instant::now();
                let answer = within(request.allows(HEALTH), health::api_server(&remote, target, port, api.tls())).await;
                tries -= 1;
                // Collecting is load enough to make a healthy server late.
                if answer.is_ok() || asked.elapsed() < HEALTH / 2 || tries == 0 || !remote.is_overloaded().await {
                    return answer;
                }
            }
        };
        let own = async {
            if host.has(Role::Master) { Some(ask("127.0.0.1", request.cluster.master_port()).await) } else { None }
        };
        let (own, through) = tokio::join!(own, ask(&endpoint, port));
        (own, Some(through))
    };
    let backends = async { if seen.is_balancer { Some(backends(&remote).await) } else { None } };
    // First in line, so that a host which is too busy for the rest does not count as lost.
    let greeting = within(request.allows(COLLECTING), remote.probe(Call::new("see that the host answers")));
    let (greeting, state, logs, (own, through), backends) =
        tokio::join!(biased; greeting, state, logs::of_host(request, &remote), readiness, backends);
    let is_silent = greeting.is_err() && logs.files.is_empty();
    haul.left_out.extend(state.as_ref().err().map(|why| format!("the state of {}: {why}", host.name)));
    haul.extend(logs);
    let state = match state {
        Ok(state) => state,
        Err(message) => {
            let lost = RemoteError { host: host.name.clone(), kind: ErrorKind::Connect, message, fix: None };
            seen.unreachable = is_silent.then(|| unreachable(&lost));
            return (seen, haul);
        }
    };
    read_state(&mut seen, &state);
    // Before a kubelet is installed, the way to the API may not have been built yet.
    let needs_endpoint = seen.units.iter().any(|unit| unit.name == "kubelet" && unit.enabled)
        || request.failures.iter().any(|FailedStep { step, failure }| {
            step.host().is_none_or(|on| on == host.name) && failure.concerns.contains(&Concern::Endpoint)
        });
    let addresses = sections::addresses(state.get("api-name.txt").map_or("", String::as_str));
    seen.api_server = own;
    let port = request.cluster.api.port;
    seen.endpoint =
        through.filter(|_| needs_endpoint).map(|connects| Endpoint { name: endpoint, port, addresses, connects });
    match backends {
        Some(Ok(csv)) => {
            seen.backends_down = backends_down(&csv);
            haul.files.insert(format!("hosts/{}/haproxy.csv", host.name), csv);
        }
        Some(Err(why)) => haul.left_out.push(format!("HAProxy's backends on {}: {why}", host.name)),
        None => {}
    }
    haul.files.extend(state.into_iter().map(|(name, text)| (format!("hosts/{}/{name}", host.name), text)));
    (seen, haul)
}

pub(super) fn address_of(request: &Request, host: &Host) -> Option<std::net::Ipv4Addr> {
    request.survey.get(&host.name).and_then(|facts| facts.as_ref().ok()?.address).or(host.address)
}

/// Where the host reaches the API.
fn endpoint(request: &Request, host: &Host) -> (String, u16) {
    let cluster = request.cluster;
    if cluster.has_local_balancers() && host.is_node() {
        return ("127.0.0.1".to_owned(), LOCAL_BALANCER_PORT);
    }
    let by_address = || Some(address_of(request, cluster.endpoint_host()?)?.to_string());
    (cluster.api.name.clone().or_else(by_address).unwrap_or_default(), cluster.api.port)
}

fn unreachable(error: &RemoteError) -> Finding {
    let id = crate::checks::ssh::id_for(error.kind);
    Finding::error(id, format!("{} cannot be reached over SSH", error.host))
        .on([&error.host])
        .evidence([&error.message])
        .fix(error.fix.as_deref().unwrap_or("Check that the host is up and that its sshd runs."))
}

async fn backends(remote: &HostClient) -> Result<String, String> {
    let asked = http::send(remote, http::Request::get("127.0.0.1", HAPROXY_STATS_PORT, "/stats;csv", None));
    within(HEALTH, asked).await.map(|answer| answer.text())
}

fn backends_down(csv: &str) -> BTreeMap<String, String> {
    let mut rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let columns = rows.next().unwrap_or_default();
    let down = |row: Vec<&str>| {
        let cell = |name: &str| row.get(columns.iter().position(|column| *column == name)?).copied();
        let check = format!("{} {}", cell("check_status")?, cell("last_chk").unwrap_or_default());
        (cell("status")?.starts_with("DOWN") && cell("svname")? != "BACKEND")
            .then_some((cell("svname")?.to_owned(), check.trim().to_owned()))
    };
    rows.filter_map(down).collect()
}

fn read_state(seen: &mut observations::Host, state: &Sections) {
    let section = |name: &str| state.get(name).map_or("", String::as_str);
    seen.time = section("clock.txt").trim().parse().ok();
    seen.units = section("units.txt").split("\n\n").filter_map(|block| unit(block, seen.time?)).collect();
    let listeners = section("listeners.txt").lines().take(500);
    seen.listeners = listeners.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let held = |line: &str| {
        let (kibibytes, program) = line.trim().split_once(' ')?;
        Some(format!("{program} ({} MiB)", kibibytes.parse::<u64>().ok()? / 1024))
    };
    seen.largest_programs = section("memory.txt").lines().filter_map(held).take(3).collect();
    let files = state.iter().filter_map(|(name, pem)| Some((name.strip_prefix("certificates")?, pem.as_str())));
    seen.certificates = certificates::read(files);
    seen.etcd = state.get("etcd/health.txt").filter(|_| seen.is_etcd).map(|health| {
        let status = section("etcd/status.txt")
            .lines()
            .find_map(|line| serde_json::from_str::<Vec<serde_json::Value>>(line).ok());
        let id = status.and_then(|status| status.first()?["Status"]["header"]["cluster_id"].as_u64());
        let alarms = section("etcd/alarms.txt").lines().filter(|line| line.starts_with("memberID:"));
        Etcd {
            cluster_id: id.map(|id| format!("{id:x}")),
            health: sections::outcome(health),
            alarms: alarms.map(str::to_owned).collect(),
        }
    });
}

fn unit(block: &str, now: i64) -> Option<Unit> {
    let fields: BTreeMap<&str, &str> = block.lines().filter_map(|line| line.split_once('=')).collect();
    let field = |name: &str| fields.get(name).copied().unwrap_or_default();
    let format = format_description!("[weekday repr:short] [year]-[month]-[day] [hour]:[minute]:[second] UTC");
    let since = PrimitiveDateTime::parse(field("StateChangeTimestamp"), format)
        .map_or(0, |time| time.assume_utc().unix_timestamp());
    (field("LoadState") != "not-found" && fields.contains_key("Id")).then(|| Unit {
        name: field("Id").trim_end_matches(".service").to_owned(),
        enabled: field("UnitFileState") == "enabled",
        active: field("ActiveState").to_owned(),
        sub: field("SubState").to_owned(),
        result: field("Result").to_owned(),
        exit_status: field("ExecMainStatus").parse().unwrap_or(0),
        restarts: field("NRestarts").parse().unwrap_or(0),
        seconds_in_state: now.abs_diff(since),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_unit_and_passes_over_one_that_is_absent() {
        let block = "Id=etcd.service\nLoadState=loaded\nActiveState=activating\nSubState=auto-restart\nNRestarts=4\n\
            UnitFileState=enabled\nStateChangeTimestamp=Thu 1970-01-01 00:01:00 UTC";
        let read = unit(block, 100).unwrap();
        assert_eq!((&*read.name, read.restarts, read.seconds_in_state, read.enabled), ("etcd", 4, 40, true));
        assert!(unit(&block.replace("=loaded", "=not-found"), 100).is_none());
    }

    #[test]
    fn lists_only_the_servers_that_are_down() {
        let csv = "# pxname,svname,status,check_status,last_chk\nmasters,m1,UP,L7OK,\nmasters,m2,DOWN,L4CON,Connection refused\n\
            masters,BACKEND,DOWN,,";
        assert_eq!(backends_down(csv), BTreeMap::from([("m2".to_owned(), "L4CON Connection refused".to_owned())]));
    }
}
