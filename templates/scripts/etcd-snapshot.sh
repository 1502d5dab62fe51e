# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# Saves a snapshot of the member on this host as $1. Without one it is the scheduled job: it keeps the
# newest $KEEP, and then gives back the space that the API servers' compaction has freed.
set -euo pipefail
umask 077
folder=/var/lib/etcd-snapshots
pki=/etc/kubernetes/pki/etcd

etcdctl() {
  /usr/local/bin/etcdctl --endpoints https://127.0.0.1:2379 --command-timeout 10m \
    --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key "$@"
}

mkdir -p $folder
etcdctl snapshot save "${1:-$folder/scheduled-$(date -u +%Y%m%dT%H%M%S.%NZ).db}"
if (($# == 0)); then
  saved=("$folder"/scheduled-*.db)
  if ((${#saved[@]} > KEEP)); then rm -- "${saved[@]:0:${#saved[@]}-KEEP}"; fi

  # A member answers nothing while it defragments, so only when it pays and the others can cover.
  status=$(etcdctl endpoint status -w json)
  [[ $status =~ \"dbSize\":([0-9]+) ]] && size=${BASH_REMATCH[1]}
  [[ $status =~ \"dbSizeInUse\":([0-9]+) ]] && used=${BASH_REMATCH[1]}
  if ((size > 2 * used && size - used > DEFRAG_FROM_BYTES)) && etcdctl --command-timeout 5s endpoint health --cluster; then
    etcdctl defrag
  fi
fi
