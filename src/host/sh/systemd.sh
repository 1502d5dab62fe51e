# shellcheck shell=bash
# Starting and stopping units.

# Enables the service $1. With a verb of systemctl as $2, it runs that and records $inputs as what it was started with.
start_service() {
  local unit=$1.service verb=$2 stamp=/var/lib/installer/services/$1 state
  local link=/etc/systemd/system/multi-user.target.wants/$unit
  look() { state=$(systemctl show -p LoadState -p NeedDaemonReload -p FragmentPath -p ActiveState -- "$unit"); }
  look
  [[ $state == *LoadState=loaded* && $state == *NeedDaemonReload=no* ]] || { systemctl daemon-reload; look; }

  # `reset` leaves a unit of the site's own as it was found.
  if [[ ! -e $stamp && $state != *FragmentPath=/etc/* ]]; then
    [[ -L $link ]] || on_reset rm -f "$link"
    [[ $state == *ActiveState=active* ]] || on_reset systemctl stop "$unit"
  fi
  # `systemctl enable` would reload all units each time, which costs more than the start.
  if [[ ! -L $link ]]; then
    [[ $state =~ FragmentPath=(/[[:graph:]]+) ]] || { echo "there is no unit $unit" >&2; exit 1; }
    [[ -d ${link%/*} ]] || mkdir -p "${link%/*}"
    ln -s -- "${BASH_REMATCH[1]}" "$link"
  fi
  if [[ -n $verb ]]; then
    systemctl "$verb" -- "$unit" 2>/dev/null || { echo "$unit did not $verb:"; journalctl -q -o cat -n 5 -u "$unit"; exit 1; } >&2
    replace_file "$stamp" 644 <<<"$inputs"
  fi
}

# Without the minute that an API server takes to stop when it has no etcd.
kill_units() {
  systemctl stop --no-block -- "$@" || true
  systemctl kill -s KILL -- "$@" || true
  systemctl stop -- "$@" || true
} 2>/dev/null

# The last working files of the unit $1. A path that is listed without a copy did not exist.
kept=/var/lib/installer/last-working

# An earlier copy stays: the file that replaced it has not proven itself.
keep_working() {
  local path
  install -d -m 700 "$kept/$1"
  for path in "${@:2}" "/var/lib/installer/services/$1"; do
    ! grep -qsxF -- "$path" "$kept/$1.list" || continue
    rm -f -- "$kept/$1/${path//\//%}"
    [[ ! -e $path ]] || cp -a -- "$path" "$kept/$1/${path//\//%}"
    echo "$path" >>"$kept/$1.list"
  done
  sync -f "$kept"
}

put_back() {
  local path copy
  while read -r path; do
    copy=$kept/$1/${path//\//%}
    if [[ -e $copy ]]; then
      mode=$(stat -c %a -- "$copy")
      replace_file "$path" "$mode" <"$copy"
    else
      rm -f -- "$path"
    fi
  done <"$kept/$1.list"
  systemctl daemon-reload
  systemctl restart -- "$1.service"
  forget_working "$1"
}

forget_working() {
  rm -rf -- "${kept:?}/$1.list" "${kept:?}/$1"
}
