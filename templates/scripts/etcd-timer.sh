# shellcheck shell=bash
# Keeps the timer of etcd's snapshots enabled and running with its present schedule.

LINK=/etc/systemd/system/timers.target.wants/etcd-snapshot.timer

observe() {
  if [[ ! -L $LINK ]] || ! systemctl -q is-active etcd-snapshot.timer; then
    echo "start etcd-snapshot.timer"
  elif [[ /etc/systemd/system/etcd-snapshot.timer -nt /var/lib/installer/services/etcd-snapshot.timer ||
    /etc/systemd/system/etcd-snapshot.service -nt /var/lib/installer/services/etcd-snapshot.timer ]]; then
    echo "update the schedule of etcd-snapshot.timer"
  fi
}

apply() {
  mkdir -p "${LINK%/*}" /var/lib/installer/services
  ln -sf /etc/systemd/system/etcd-snapshot.timer "$LINK"
  if systemctl -q is-active etcd-snapshot.timer; then systemctl daemon-reload; fi
  systemctl restart etcd-snapshot.timer
  : >/var/lib/installer/services/etcd-snapshot.timer
}
