//! The OCI runtime configuration of a lab machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit};
use serde_json::{Value, json};

/// Linux's capabilities in the order of their bits, up to `CHECKPOINT_RESTORE`.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP \
    LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO \
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE \
    AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF \
    CHECKPOINT_RESTORE";
/// These act on the whole machine.
const WITHHELD: &[&str] = &[
    "SYS_MODULE",
    "SYS_RAWIO",
    "SYS_BOOT",
    "SYS_RESOURCE",
    "SYS_TIME",
    "SYS_PACCT",
    "AUDIT_CONTROL",
    "AUDIT_READ",
    "MAC_ADMIN",
    "MAC_OVERRIDE",
    "WAKE_ALARM",
    "BLOCK_SUSPEND",
];
pub const INIT: &str = "/usr/lib/lab-init";

/// `binds` are directories of the machine, each with its place in the container.
pub fn config(root: &Path, hostname: &str, cgroup: &str, binds: &[(PathBuf, &str)]) -> Result<Value> {
    let special = |kind: &str, place: &str, options: &[&str]| json!({"type": kind, "source": kind, "destination": place, "options": options});
    let mut mounts = vec![
        special("proc", "/proc", &["nosuid", "noexec", "nodev"]),
        special("tmpfs", "/dev", &["nosuid", "mode=755"]),
        special("devpts", "/dev/pts", &["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"]),
        special("tmpfs", "/dev/shm", &["nosuid", "nodev", "mode=1777"]),
        special("mqueue", "/dev/mqueue", &["nosuid", "noexec", "nodev"]),
        special("sysfs", "/sys", &["nosuid", "noexec", "nodev", "ro"]),
        special("cgroup", "/sys/fs/cgroup", &["nosuid", "noexec", "nodev", "rw"]),
        special("tmpfs", "/run", &["nosuid", "nodev", "mode=755"]),
    ];
    mounts.extend(
        binds.iter().map(|(source, place)| json!({"source": source, "destination": place, "options": ["bind"]})),
    );
    let capabilities = capabilities()?;
    let (_, open_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let namespaces = ["pid", "ipc", "uts", "mount", "cgroup", "network"].map(|kind| json!({"type": kind}));
    Ok(json!({
        "ociVersion": "1.0.2",
        "root": {"path": root},
        "hostname": hostname,
        "mounts": mounts,
        "process": {
            "args": [INIT],
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "container=installer-lab"],
            "capabilities": {"bounding": capabilities, "effective": capabilities, "permitted": capabilities},
            "rlimits": [{"type": "RLIMIT_NOFILE", "soft": open_files, "hard": open_files}],
        },
        "linux": {
            "namespaces": namespaces,
            // A relative path keeps the lab within the caller's own limits.
            "cgroupsPath": cgroup,
            "rootfsPropagation": "rprivate",
            // Privileged pods ask for every device.
            "resources": {"devices": [{"allow": true, "access": "rwm"}]},
            // No namespace holds swap, so a host's `swapoff -a` would reach the machine.
            "seccomp": {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": ["swapon", "swapoff"], "action": "SCMP_ACT_ERRNO"}],
            },
        },
    }))
}

/// What this process may pass on, less the withheld ones.
fn capabilities() -> Result<Vec<String>> {
    let status = fs_err::read_to_string("/proc/self/status")?;
    let bounding = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapBnd:")?.trim(), 16).ok());
    let bounding = bounding.context("/proc/self/status lists no capabilities")?;
    let names = CAPABILITIES.split_whitespace().enumerate();
    let granted = names.filter(|(bit, name)| bounding & (1 << bit) != 0 && !WITHHELD.contains(name));
    Ok(granted.map(|(_, name)| format!("CAP_{name}")).collect())
}
