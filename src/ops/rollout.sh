# shellcheck shell=bash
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

# Prints what the unit last complained of.
put_back() {
  local path copy
  journalctl -q -o cat -n 200 "_SYSTEMD_UNIT=$1.service" |
    grep -E '^[EF][0-9]{4} .*(command failed|Failed to start|run\.go)|^Error|fatal|panic|invalid value|flag provided' | tail -n 1 || true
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
