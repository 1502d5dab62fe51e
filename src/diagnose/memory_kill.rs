//! The kernel's own record that it killed a container's process for memory.
//!
//! containerd can miss such a kill, even several in a row, and then reports only `Error` and exit code 137.

use std::sync::LazyLock;

use regex::Regex;

use super::object::regex;

const MARK: &str = "oom-kill:constraint=";

static VICTIM: LazyLock<Regex> = LazyLock::new(|| {
    regex(r",task_memcg=[^,]*[/-](?P<container>[0-9a-f]{64})[^,]*,task=(?P<task>.{0,64}?),pid=(?P<pid>[0-9]{1,10})")
});

pub(super) struct MemoryKill {
    /// The node as a whole ran out, whatever the container's limit.
    pub is_node_wide: bool,
    pub quote: String,
}

/// From a line of the kernel's log, with the id of the container.
pub(super) fn parse(line: &str) -> Option<(String, MemoryKill)> {
    let (_, fields) = line.split_once(MARK)?;
    let victim = VICTIM.captures(fields)?;
    let (container, task, pid) = (&victim["container"], &victim["task"], &victim["pid"]);
    let quote = format!("the kernel's log: oom-kill of {task} (pid {pid}) in container {}", &container[..13]);
    Some((container.to_owned(), MemoryKill { is_node_wide: fields.contains(",global_oom,"), quote }))
}
