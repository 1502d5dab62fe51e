# shellcheck shell=bash
# Given: unit (without .service), verb (a verb of systemctl, or nothing) and inputs (the lines of its stamp).
stamp=/var/lib/installer/services/$unit
unit+=.service
link=/etc/systemd/system/multi-user.target.wants/$unit

look() { state=$(systemctl show -p LoadState -p NeedDaemonReload -p FragmentPath -p ActiveState -- "$unit"); }
look
[[ $state == *LoadState=loaded* && $state == *NeedDaemonReload=no* ]] || { systemctl daemon-reload; look; }

# `reset` leaves a unit of the site's own as it was found.
if [[ ! -e $stamp && $state != *FragmentPath=/etc/* ]]; then
  mkdir -p /var/lib/installer
  [[ -L $link ]] || printf 'rm -f %q\n' "$link" >>/var/lib/installer/undo
  [[ $state == *ActiveState=active* ]] || printf 'systemctl stop %q\n' "$unit" >>/var/lib/installer/undo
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
