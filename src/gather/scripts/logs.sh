# shellcheck shell=bash
# The ends of a host's logs. Arguments: the most bytes of one log, the most of all containers', then the units.
most=$1 budget=$2
shift 2

for unit in "$@"; do
  [[ -e /etc/systemd/system/$unit.service || -e /etc/systemd/system/$unit.service.d ]] || continue
  section "journal/$unit.log"
  timeout 4 journalctl -q --no-pager -o short-iso-precise -n 1500 -u "$unit.service" 2>&1 | tail -c "$most"
done
section kernel.txt
timeout 4 journalctl -q --no-pager -o short-iso-precise -n 200 -k -p warning 2>&1 | tail -c "$most"
# These lines name the container, and rank below a warning. The kernel has them even where the journal does not.
section memory-kills.txt
timeout 2 dmesg --syslog 2>&1 | grep -E '^dmesg:|oom-kill:.*kubepods' | tail -n 100

# The kubelet keeps /var/log/pods/NAMESPACE_POD_UID/CONTAINER/ATTEMPT.log. The newest attempts come first.
shopt -s nullglob
directories=(/var/log/pods/*/*/)
while IFS= read -r directory; do
  mapfile -t attempts < <(for file in "$directory"*.log; do echo "${file##*/}"; done | sort -rn | head -n 2)
  suffix=log
  for attempt in "${attempts[@]}"; do
    name=${directory#/var/log/pods/}$suffix
    suffix=previous.log
    if ((budget <= 0)); then
      section "skipped/$name"
      continue
    fi
    section "containers/$name"
    tail -c "$most" -- "$directory$attempt" 2>/dev/null
    size=$(stat -L -c %s -- "$directory$attempt" 2>/dev/null)
    budget=$((budget - (${size:-0} < most ? ${size:-0} : most)))
  done
done < <( ((${#directories[@]} && budget)) && ls -dt -- "${directories[@]}")
