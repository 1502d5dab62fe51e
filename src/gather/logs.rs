//! Journals and container logs. They are read from the hosts' disks, so they need no API.

use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;

use super::request::{COLLECTING, Haul, Request, within};
use super::sections;
use crate::cluster::paths::UNITS;
use crate::host::HostClient;
use crate::kube::{Api, readiness, text_at};
use crate::text::url_escape;

const SCRIPT: &str = include_str!("scripts/logs.sh");
const MOST_OF_A_LOG: usize = 256 << 10;
const MOST_OF_A_HOSTS_CONTAINERS: usize = 8 << 20;

pub(super) async fn of_host(request: &Request<'_>, remote: &HostClient) -> Haul {
    let (host, mut haul) = (remote.name(), Haul::default());
    let of_containers = if request.deadline.is_some() { 0 } else { MOST_OF_A_HOSTS_CONTAINERS };
    let limits = [MOST_OF_A_LOG, of_containers].map(|bytes| bytes.to_string());
    let arguments: Vec<String> = limits.into_iter().chain(UNITS.iter().map(|unit| (*unit).to_owned())).collect();
    let sections = sections::run(remote, "collect logs", SCRIPT, &arguments, request.allows(COLLECTING)).await;
    haul.left_out.extend(sections.as_ref().err().map(|why| format!("the logs on {host}: {why}")));
    for (name, text) in sections.unwrap_or_default() {
        let (path, is_container) = match name.split_once('/') {
            Some(("skipped", log)) => {
                let why = format!("{host} has given its {} MiB of logs", MOST_OF_A_HOSTS_CONTAINERS >> 20);
                haul.left_out.extend(container_path(log).map(|path| format!("{path}: {why}")));
                continue;
            }
            Some(("containers", log)) => (container_path(log).unwrap_or(format!("hosts/{host}/{name}")), true),
            _ => (format!("hosts/{host}/{name}"), false),
        };
        // A line that was cut in two may hold a secret without its label.
        let is_cut = text.len() >= MOST_OF_A_LOG;
        let text = if is_cut { text.split_once('\n').map_or("", |(_, whole)| whole) } else { &text };
        haul.left_out.extend(is_cut.then(|| format!("{path}: all but its last {} KiB", MOST_OF_A_LOG >> 10)));
        // A pod that was made again under its name has two directories, and the newer comes first.
        haul.files.entry(path).or_insert_with(|| if is_container { without_framing(text) } else { text.to_owned() });
    }
    haul
}

/// From `NAMESPACE_POD_UID/CONTAINER/SUFFIX`.
fn container_path(log: &str) -> Option<String> {
    let [namespace, pod, _, container, suffix] = log.split(['_', '/']).collect::<Vec<_>>()[..] else { return None };
    Some(format!("pods/{namespace}/{pod}/{container}.{suffix}"))
}

/// Of a container's log, by its path in the bundle.
pub(super) fn namespace_of(path: &str) -> Option<&str> {
    path.strip_prefix("pods/")?.split('/').next()
}

/// The runtime writes `TIME STREAM F text`, or `P` for a part of a line.
fn without_framing(log: &str) -> String {
    let line = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        [_, "stdout" | "stderr", "P", text] => text.to_owned(),
        [_, "stdout" | "stderr", "F", text] => format!("{text}\n"),
        _ => format!("{line}\n"),
    };
    log.lines().map(line).collect()
}

/// For pods whose logs were not read from their node's disk.
pub(super) async fn through_api(api: &Api, pods: &[&Value], limit: Duration) -> Haul {
    let mut wanted = Vec::new();
    for pod in pods {
        let (namespace, name) = (text_at(pod, "/metadata/namespace"), text_at(pod, "/metadata/name"));
        let log = format!("/api/v1/namespaces/{}/pods/{}/log", url_escape(namespace), url_escape(name));
        for status in readiness::containers(pod) {
            let container = text_at(status, "/name");
            let url = format!("{log}?container={}&tailLines=1000&limitBytes={MOST_OF_A_LOG}", url_escape(container));
            let path = format!("pods/{namespace}/{name}/{container}");
            if status["restartCount"] != 0 {
                wanted.push((format!("{path}.previous.log"), format!("{url}&previous=true")));
            }
            wanted.push((format!("{path}.log"), url));
        }
    }
    let logs = join_all(wanted.iter().map(|(_, url)| within(limit, api.text(url)))).await;
    let mut haul = Haul::default();
    for ((path, _), log) in wanted.iter().zip(logs) {
        match log {
            Ok(text) => drop(haul.files.insert(path.clone(), text)),
            Err(why) => haul.left_out.push(format!("{path}: {why}")),
        }
    }
    haul
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_the_parts_of_a_long_line() {
        assert_eq!(without_framing("T stdout P pass\nT stdout F word=x\nT stderr F \n"), "password=x\n\n");
    }
}
