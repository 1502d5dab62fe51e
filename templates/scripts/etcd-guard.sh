# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# Members that were down during a restore can still form a quorum, and would serve the data from before it. So each
# asks its peers when they were last restored. It fails if its own data is older; with `watch` it stops etcd then.
state=/var/lib/installer
pki=/etc/kubernetes/pki/etcd
shopt -s nullglob

ask_peers() {
  local peer
  while read -r peer; do
    [[ -z $(ip -o address show to "${peer#//}") ]] || continue
    /usr/local/bin/etcdctl --endpoints "https:$peer:2379" --dial-timeout 1s --command-timeout 1s --cacert $pki/ca.crt \
      --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key \
      get --consistency s --print-value-only /installer/restored 2>/dev/null &
  done < <(grep -so '//[0-9.]*' /etc/installer/etcd.json)
  wait
}

is_stale() {
  local stamp own=0 theirs
  for stamp in "$state"/restored-*; do ((${stamp##*-} <= own)) || own=${stamp##*-}; done
  # What was once learnt is kept, so that it holds while the restored members are down.
  for theirs in $(cat $state/superseded 2>/dev/null) $(ask_peers); do
    if [[ ! $theirs =~ ^[0-9]+$ ]] || ((theirs <= own)); then continue; fi
    echo "$theirs" >$state/superseded
    printf "fatal: this member's data is from before the restore of %(%F %T)T: installer apply lets it rejoin\n" "$theirs"
    return 0
  done
  return 1
}

if [[ ${1:-} == watch ]]; then
  while sleep 30; do
    if systemctl -q is-active etcd && is_stale; then systemctl stop etcd; fi
  done
elif is_stale; then
  exit 1
fi
