//! A container whose probes fail.

use super::Container;
use crate::diagnose::lead::{Depth, Lead, Program, Subject};
use crate::diagnose::object::{Fields, Form};
use crate::diagnose::rules::pod_evidence::{count_of, quote};
use crate::finding::{Finding, Id};

/// How the kubelet's SIGTERM and SIGKILL end a program: it exits cleanly, dumps its goroutines, or dies.
const EXITS_WHEN_KILLED: [i64; 4] = [0, 2, 137, 143];

impl Container<'_> {
    pub(super) fn killed_by_probe(&self) -> Option<Lead> {
        let ended_otherwise = self.exit_code().is_some_and(|code| !EXITS_WHEN_KILLED.contains(&code));
        if ended_otherwise && self.logs.iter().any(|log| log.fatal().is_some()) {
            return None;
        }
        let judge = |(kind, label): (&str, &str)| {
            let probe = self.spec.get(format!("{kind}Probe"));
            let setting = |name: &str, default: i64| probe.and_then(|probe| probe.number(name)).unwrap_or(default);
            let (delay, period) = (setting("/initialDelaySeconds", 0), setting("/periodSeconds", 10));
            let threshold = setting("/failureThreshold", 3);
            let allowed = delay + threshold * period;
            let killing = self.event(&["Killing"], &format!("failed {kind} probe"));
            let is_own = |said: &str| !said.ends_with("restarted") || said.contains(self.name);
            let killing = killing.filter(|event| is_own(event.text("/message")));
            let failed = self.event(&["Unhealthy"], &format!("{label} probe failed"));
            let ended_so = self.restarts() > 0 && self.exit_code().is_some() && !ended_otherwise;
            let lived_enough = self.lifetime().is_none_or(|lifetime| lifetime >= allowed - period - 1);
            let failed_enough = failed.is_some_and(|event| count_of(event) as i64 >= threshold);
            // Events without their pod show neither the threshold nor an exit code.
            let is_implied = self.spec.is_null()
                && self.ended.is_none()
                && failed.is_some_and(|event| count_of(event) as i64 >= 2 * threshold)
                && self.event(&["BackOff"], "restarting failed").is_some();
            if killing.is_none() && !is_implied && !(probe.is_some() && failed_enough && ended_so && lived_enough) {
                return None;
            }
            let grace = self.pod.object.value.number("/spec/terminationGracePeriodSeconds").unwrap_or(30);
            let had_started = self.lifetime().is_some_and(|lifetime| lifetime > 2 * (allowed + grace));
            let time = format!("about {allowed} s ({delay} s of delay, then {threshold} failures {period} s apart)");
            let (message, fix) = match probe {
                None => (
                    format!("is killed by its {kind} probe"),
                    "`kubectl describe pod` shows the time allowed. If it is only slow to start, add a startupProbe or raise failureThreshold.",
                ),
                Some(_) if had_started => (
                    format!("stops answering its {kind} probe after it has started, and is killed"),
                    "Find what makes it hang or slows it, or raise the probe's timeoutSeconds and failureThreshold.",
                ),
                Some(_) => (
                    format!("is killed by its {kind} probe before it has started: it is allowed {time}"),
                    "If it is only slow, give it a startupProbe with a higher failureThreshold. Otherwise check the probe's port and path.",
                ),
            };
            let evidence = [failed.map(quote), killing.map(quote), self.ended.map(|_| self.last_state())];
            Some(Finding::error(Id::PodKilledByProbe, message).evidence(evidence.into_iter().flatten()).fix(fix))
        };
        let finding = [("startup", "Startup"), ("liveness", "Liveness")].into_iter().find_map(judge)?;
        let etcd = self.suspects().into_iter().filter(|suspect| *suspect == Subject::Unnamed(Program::EtcdClient));
        Some(Lead::new(Depth::Program, finding).caused_by(etcd))
    }

    pub(super) fn not_ready(&self) -> Option<Lead> {
        let failed = self.event(&["Unhealthy"], "probe failed").filter(|_| self.pod.object.form != Form::Mention)?;
        let failures: usize =
            self.pod.events.iter().filter(|event| event["reason"] == "Unhealthy").map(|event| count_of(event)).sum();
        let error = self.logs.iter().find_map(|log| log.recent_error());
        let finding =
            Finding::warning(Id::PodNotReady, format!("is not ready: its probes have failed {failures} times"));
        let finding = finding.evidence([quote(failed)]).evidence(error);
        (failures >= 5).then(|| Lead::new(Depth::Symptom, finding).caused_by(self.suspects()))
    }
}
