# shellcheck shell=bash
# Given: notes, the directory of this maintenance.
read -r boot </proc/sys/kernel/random/boot_id

report() {
  section boot; echo "$boot"
  [[ ! -e $notes/command && ! -e $notes/ran ]] || section prepared
  [[ ! -e $notes/ran ]] || section ran
  [[ ! -s $notes/rebooted-from ]] || { section rebooted-from; show "$notes/rebooted-from"; }
  if [[ -e /run/systemd/shutdown/scheduled || $(systemctl is-system-running) != @(running|degraded|starting|initializing) ]] ||
    [[ $(systemctl list-jobs --plain --no-legend shutdown.target) ]]; then section stopping; fi
}

prepare() {
  rm -rf -- "${notes%/*}"
  install -d -m 700 -- "$notes"
  replace_file "$notes/command" 600 <<<"$text"
}

# Its output goes to a file, so that it outlives the connection. It gets no locks, which a daemon would keep.
run_command() {
  local status=0
  [[ ! -e $notes/ran ]] || return 0
  if [[ -s $notes/started-in && $(<"$notes/started-in") != "$boot" ]]; then
    rm -f -- "$notes/started-in"
    echo "the host rebooted before the command had ended: leave the reboot to --reboot" >&2
    exit 1
  fi
  echo "$boot" >"$notes/started-in"
  sync -- "$notes/started-in"
  (cd ~root && timeout -k 10 "$1" bash "$notes/command") </dev/null >"$notes/output" 2>&1 7>&- 8>&- 9>&- || status=$?
  if ((status == 0)); then
    : >"$notes/ran"
    sync -- "$notes"
  fi
  rm -f -- "$notes/started-in"
  if ((status != 0)); then
    tail -n 4 -- "$notes/output" | cut -c-300
    ((status != 124)) || echo "it may have been ended after $1 s (--run-timeout)"
    echo "the command failed; its whole output is in $notes/output"
    exit "$status"
  fi >&2
  rm -f -- "$notes/command"
}

start_reboot() {
  install -d -m 700 -- "$notes"
  replace_file "$notes/rebooted-from" 600 <<<"$boot"
  sync -- "$notes"
  systemctl reboot
}
