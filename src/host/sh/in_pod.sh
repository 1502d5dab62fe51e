# shellcheck shell=bash
# Runs its arguments in the namespaces of the process in $pid_file, and reports how they ended.
in_pod() {
  local pid status=0
  pid=$(<"$pid_file") && nsenter --target "$pid" --mount --net --pid --uts --setuid 65534 --setgid 65534 -- "$@" || status=$?
  section status; echo "$status"
}
