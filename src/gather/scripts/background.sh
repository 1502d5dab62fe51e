# shellcheck shell=bash
# Starts a command now, with a limit in seconds, and leaves its section for `finish` to print.
# Nothing is written on the host, whose disk may be full.
names=() pipes=()
start() {
  local pipe
  exec {pipe}< <(timeout --kill-after=1 "$2" "${@:3}" 2>&1 </dev/null || echo "[exit status $?]")
  names+=("$1") pipes+=("$pipe")
}

finish() {
  local index
  for index in "${!names[@]}"; do
    section "${names[index]}"
    cat <&"${pipes[index]}"
  done
}
