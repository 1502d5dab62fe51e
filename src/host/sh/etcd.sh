# shellcheck shell=bash
# Given: program, data, wal (etcd's directories), began, revision, the array options, and the snapshot on standard input.
work=$data/restoring
mkdir -p "$data"; chmod 700 "$data"; rm -rf "$work"; mkdir "$work"
cat >"$work/snapshot.db"
guard
section output
[[ $("$program" snapshot status "$work/snapshot.db" -w json 2>/dev/null) =~ \"revision\":([0-9]+) ]] ||
  { echo "$program cannot read the snapshot" >&2; exit 1; }
"$program" snapshot restore "$work/snapshot.db" --data-dir "$work/data" "${options[@]}" \
  --initial-cluster-token "restored-$began" --bump-revision $((revision - BASH_REMATCH[1])) --mark-compacted
sync -f "$work"
[[ ! -e $data/member ]] || mv -T --backup=numbered "$data/member" "$data/before-restore-$began"
if [[ $wal != "$data/member/wal" ]]; then
  mkdir -p "$wal" "$data/before-restore-$began/wal"
  find "$wal" -maxdepth 1 -type f -exec mv --backup=numbered -t "$data/before-restore-$began/wal" {} +
  mv "$work"/data/member/wal/* "$wal"
fi
mv -T "$work/data/member" "$data/member"
rm -rf "$work"
