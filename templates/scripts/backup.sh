# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# `now` stores an encrypted backup, and `if-due` does unless another master just has. `check` only tries the destination.
set -euo pipefail
shopt -s inherit_errexit
umask 077
export LC_ALL=C
set -a
# shellcheck source=/dev/null
. /etc/installer/backup.env
set +a
pki=/etc/kubernetes/pki
work=/var/lib/installer/backup

fail() { echo "$*" >&2; exit 1; }

if [[ -n $DIRECTORY ]]; then
  [[ -d $DIRECTORY ]] || fail "$DIRECTORY does not exist: mount the share that is to hold the backups"
  names() { ls -A -- "$DIRECTORY"; }
  store() { cp -- "$1" "$DIRECTORY/.$2.part"; sync -- "$DIRECTORY/.$2.part"; mv -- "$DIRECTORY/.$2.part" "$DIRECTORY/$2"; }
  delete() { rm -f -- "${DIRECTORY:?}/$1"; }
  # What a master left when it died half-way.
  find "$DIRECTORY/" -maxdepth 1 -name ".backup-$CLUSTER-*.part" -mmin +120 -delete
else
  s3() { rclone --config /dev/null --retries 1 --low-level-retries 3 --contimeout 10s -q "$@"; }
  names() { s3 lsf --files-only ":s3:$BUCKET"; }
  store() { s3 copyto "$1" ":s3:$BUCKET$2"; }
  delete() { s3 deletefile ":s3:$BUCKET$1"; }
fi

# Oldest first, and this cluster's alone: a new cluster on the same hosts must not push the old one's out.
backups() { names | sed -n "/^backup-$CLUSTER-[0-9]\{8\}T[0-9]\{6\}Z\.tar\.gz\.age$/p" | sort; }

# In Unix seconds.
time_of() { local at=${1##*-}; date -ud "${at:0:8} ${at:9:2}:${at:11:2}:${at:13:2}" +%s; }

etcdctl() {
  /usr/local/bin/etcdctl --endpoints "https:$1:2379" --cacert $pki/etcd/ca.crt \
    --cert $pki/apiserver-etcd-client.crt --key $pki/apiserver-etcd-client.key "${@:2}"
}

# One that has a quorum, so that its data is current.
healthy_member() {
  local member
  while read -r member; do
    if etcdctl "$member" --command-timeout 5s get health >/dev/null 2>&1; then echo "$member"; return; fi
  done < <(grep -o '//[0-9.]*' /etc/installer/etcd.json)
  fail "no etcd member is healthy"
}

json_text() {
  local text
  IFS= read -r -d '' text <"$1" || true
  text=${text//\\/\\\\} text=${text//\"/\\\"} text=${text//$'\n'/\\n} text=${text//$'\r'/\\r} text=${text//$'\t'/\\t}
  printf '"%s"' "$text"
}

# After the snapshot, so that it has every key which that needs.
manifest() {
  local name comma=
  printf '{"version": %s, "time": "%s", "record": %s, "pki": {' "$FORMAT" "$1" "$(</etc/installer/cluster.json)"
  for name in $KEYS; do
    [[ -s $pki/$name ]] || { [[ $name == keyring.json ]] && continue; } || fail "$pki/$name is missing"
    printf '%s"%s": %s' "$comma" "$name" "$(json_text "$pki/$name")"
    comma=,
  done
  printf '}}\n'
}

take() {
  local now name all old
  now=$(date -u +%FT%TZ)
  name=backup-$CLUSTER-${now//[:-]/}.tar.gz.age
  etcdctl "$member" --command-timeout 30m snapshot save $work/etcd.db >$work/log 2>&1 || fail "$(tail -n 1 $work/log)"
  manifest "$now" >$work/manifest.json
  tar -C $work -cz manifest.json etcd.db | age -R /etc/installer/backup.recipients >$work/backup
  store $work/backup "$name"
  all=$(backups)
  [[ $all == *"$name"* ]] || fail "$name was stored, but is not listed"
  touch "$LAST_BACKUP"
  echo "stored $name"
  for old in $(sed "/^$name$/d" <<<"$all" | head -n "-$((KEEP - 1))"); do delete "$old"; done
}

exec 3>/run/installer-backup.lock
flock 3
rm -rf $work
mkdir $work
trap 'rm -rf $work' EXIT
member=$(healthy_member)
newest=$(backups | tail -n 1)
age=-1
if [[ -n $newest ]]; then
  made=$(time_of "$newest")
  age=$(($(date +%s) - made))
  ((age < 0)) || touch -d "@$made" "$LAST_BACKUP"
else
  rm -f "$LAST_BACKUP"
fi
# The masters' minutes are within half an hour.
case $1 in
  check)
    age -R /etc/installer/backup.recipients <<<probe >$work/probe
    store $work/probe "probe-$HOST"
    delete "probe-$HOST"
    ;;
  if-due) if ((age < 0 || age > 1740)); then take; fi ;;
  *) take ;;
esac
