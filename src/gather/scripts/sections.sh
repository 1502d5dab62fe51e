# shellcheck shell=bash
# Each section of the output begins with the mark, which no log can guess, and a name.
mark=$1
shift

section() { printf '\n%s %s\n' "$mark" "$1"; }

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
