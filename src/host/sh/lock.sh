# shellcheck shell=bash
# The operator's lock: a token, the uptime at which it lapses, and its holder, a line each.
# Given: dir, TOKEN, DEAD_TOKEN, HOLDER, LEASE, store and sharing_unit.
# Each function that is called from outside answers with one section.

read_lock() {
  token=released expiry=0 holder=
  if [[ -f $dir/lock ]]; then { read -r token && read -r expiry && read -r holder; } <"$dir/lock" || true; fi
  read -r now _ </proc/uptime
  now=${now%.*}
}

write_lock() {
  printf '%s\n%s\n%s\n' "$1" "$((now + LEASE))" "$HOLDER" >"$dir/lock.new"
  mv -f "$dir/lock.new" "$dir/lock"
}

exclusively() {
  [[ -d $dir ]] || mkdir -p "$dir"
  exec 7>>"$dir/lock.guard"
  flock 7
  read_lock
}

# Prints the seconds left and the holder, and fails, if somebody else has the lock.
is_free() {
  [[ $token == released || $token == "$TOKEN" || $token == "$DEAD_TOKEN" ]] || ((now >= expiry)) || {
    section held; echo "$((expiry - now)) $holder"
    return 1
  }
}

peek() {
  read_lock
  is_free || return 0
  if [[ $token == released ]]; then section free; else section lapsed; fi
}

look_for_steps() {
  if [[ -e $dir/steps ]] && ! flock -n "$dir/steps" true; then section busy; else section free; fi
}

acquire() {
  exclusively
  is_free || return 0
  write_lock "$TOKEN"
  look_for_steps
}

await_steps() { flock "$dir/steps" true && section free; }

# A lock that is gone was lost in a reboot.
renew() {
  exclusively
  if [[ $token == "$TOKEN" || ! -f $dir/lock ]]; then
    write_lock "$TOKEN"
    section free
  else
    section lost
  fi
}

# A transfer that was cut short is kept for a week, to be carried on.
end_transfers() {
  [[ ! -d /run/$sharing_unit ]] || systemctl stop "$sharing_unit" || true
  [[ -d $store ]] || return 0
  find "$store" -type f \( -name '*.tar' -o -empty -o -mtime +7 \) -delete
  rmdir --ignore-fail-on-non-empty -- "$store"
}

# The file stays, so that an installer which lost the lock and wakes up later is still kept out.
release() {
  exclusively
  if [[ $token == "$TOKEN" ]]; then
    write_lock released
    end_transfers
  fi
  section free
}
