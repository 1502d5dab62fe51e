#!/bin/bash
# A lab host's first process. It fences off the machine's kernel settings, then becomes systemd.
set -euo pipefail

mkdir /run/lab
# private FILE CONTENT: the host reads and writes its own copy of a kernel file.
private() {
  local copy=/run/lab/${1##*/}
  [ -e "$1" ] || return 0
  printf '%s\n' "$2" >"$copy"
  mount --bind "$copy" "$1"
}

# All of /proc/sys but net, which is the host's own, belongs to the machine.
for path in /proc/sys/* /proc/{bus,fs,irq,sysrq-trigger}; do
  if [ -e "$path" ] && [ "$path" != /proc/sys/net ]; then mount --bind -o ro "$path" "$path"; fi
done
# The kubelet insists on writing these.
for name in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} kernel/keys/root_max{keys,bytes}; do
  private "/proc/sys/$name" "$(<"/proc/sys/$name")"
done
private /proc/sys/kernel/random/boot_id "$(</proc/sys/kernel/random/uuid)"
private /proc/swaps $'Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority'

# A new network namespace inherits this from the machine.
echo 0 >/proc/sys/net/ipv4/ip_forward
mknod -m 644 /dev/kmsg c 1 3
mount --make-rshared /

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then exec /sbin/init; fi
exec /sbin/init SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1 systemd.unified_cgroup_hierarchy=0
