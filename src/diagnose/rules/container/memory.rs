//! A container that the kernel kills for memory.

use serde_json::Value;

use super::Container;
use crate::diagnose::lead::{Depth, Lead};
use crate::diagnose::memory_kill::MemoryKill;
use crate::diagnose::object::Fields;
use crate::finding::{Finding, Id};

const SIGKILLED: i64 = 137;

impl Container<'_> {
    pub(super) fn lacked_memory(&self, ended: &Value) -> bool {
        ended["reason"] == "OOMKilled" || self.kernels_record(ended).is_some()
    }

    pub(super) fn out_of_memory(&self) -> Option<Lead> {
        // Without the kernel's log, the attempt before may have the reason that the runtime missed this time.
        let before = self.status.pointer("/lastState/terminated").filter(|_| self.exit_code() == Some(SIGKILLED));
        let attempts = || [self.ended, before].into_iter().flatten();
        attempts().find(|ended| self.lacked_memory(ended))?;
        let record = attempts().find_map(|ended| self.kernels_record(ended));
        let more = "Give it a memory request that covers its use, or give the node more memory.".to_owned();
        let (message, fix) = match self.spec.text("/resources/limits/memory") {
            _ if record.is_some_and(|kill| kill.is_node_wide) => {
                ("is killed because its node ran out of memory".to_owned(), more)
            }
            "" if self.spec.text("/image").is_empty() => (
                "is killed for lack of memory; the evidence does not show its limit".to_owned(),
                "Raise its resources.limits.memory, which `kubectl describe pod` shows. If it has none, the node ran out.".to_owned(),
            ),
            "" => ("is killed for lack of memory; it has no limit, so its node or pod ran out".to_owned(), more),
            limit => (
                format!("is killed at its memory limit of {limit}"),
                format!("Raise its resources.limits.memory above {limit}, or make it need less."),
            ),
        };
        let finding = Finding::error(Id::PodOutOfMemory, message)
            .evidence([self.last_state()])
            .evidence(record.map(|kill| &kill.quote))
            .fix(fix);
        Some(Lead::new(Depth::Program, finding))
    }

    fn kernels_record(&self, ended: &Value) -> Option<&MemoryKill> {
        // `kubectl describe` shows one id: the running attempt's, or else that of the last one.
        let described = self.status.get("containerID").filter(|_| !self.status.has("/state/running"));
        let id = ended.get("containerID").or(described)?.as_str()?;
        self.pod.evidence.memory_kill(id).filter(|_| ended.number("/exitCode") == Some(SIGKILLED))
    }
}
