# shellcheck shell=bash
# Functions for every script that a step runs.
set -euo pipefail

# Puts the SHA-256 of each file that exists in digest_of. A file that we uploaded is not hashed again until
# the next boot: the change time is part of what is remembered, and cannot be set back.
find_digests() {
  declare -gA digest_of=()
  local path digest stamp inode size changed remembered=() unknown=()
  for path; do
    if [[ -f $path && -f /run/installer/digests/${path//\//_} ]]; then remembered+=("$path"); fi
  done
  if ((${#remembered[@]})); then
    while IFS='|' read -r inode size changed path; do
      read -r digest stamp <"/run/installer/digests/${path//\//_}" || continue
      [[ $stamp != "$inode $size $changed" ]] || digest_of[$path]=$digest
    done < <(exec stat -Lc '%i|%s|%z|%n' -- "${remembered[@]}")
  fi
  for path; do
    [[ ! -f $path || -n ${digest_of[$path]:-} ]] || unknown+=("$path")
  done
  if ((${#unknown[@]})); then
    while read -r -d '' digest path; do digest_of[$path]=$digest; done < <(exec sha256sum -z -- "${unknown[@]}")
  fi
}

# Prints "SHA-256 PATH" or "absent PATH" for each file.
digests() {
  local path
  find_digests "$@"
  for path; do echo "${digest_of[$path]:-absent} $path"; done
}

remember_digest() {
  [[ -d /run/installer/digests ]] || mkdir -p /run/installer/digests
  stat -Lc "$2 %i %s %z" -- "$1" >"/run/installer/digests/${1//\//_}"
}

# Notes, for reset, that a file is ours, what it replaces, and the folders that are made for it.
enter_in_ledger() {
  local ledger=/var/lib/installer entry=${1//\//%} folder=${1%/*}
  [[ -d $ledger/files ]] || install -d -m 700 $ledger/files $ledger/originals
  if [[ ! -s $ledger/files/$entry && $1 != "$ledger"/* ]]; then
    [[ ! -e $1 || -e $ledger/files/$entry ]] || cp -a -- "$1" "$ledger/originals/$entry"
    echo "$1" >"$ledger/files/$entry"
  fi
  while [[ ! -d $folder/ ]]; do
    echo "$folder" >>$ledger/folders
    folder=${folder%/*}
  done
  [[ $folder == "${1%/*}" ]] || mkdir -p -- "${1%/*}"
}

# Sets $staged to a new, empty, private file beside $1, which is removed if the script fails.
staged_files=()
stage() {
  staged=${1%/*}/.${1##*/}.installer-new
  staged_files+=("$staged")
  trap '(($? == 0)) || rm -f -- "${staged_files[@]}"' EXIT
  enter_in_ledger "$1"
  [[ ! -e $staged ]] || rm -f -- "$staged"
  umask 077
  : >"$staged"
  umask 022
}

# Replaces file $1 with standard input, atomically, with mode $2.
replace_file() {
  stage "$1"
  cat >"$staged"
  chmod "$2" -- "$staged"
  sync -- "$staged"
  mv -fT -- "$staged" "$1"
}

# Every change is made under these locks. A takeover waits on the shared one, a retry on the step's.
guard() {
  local token
  [[ -d /run/installer ]] || mkdir -p /run/installer
  exec 8>>/run/installer/steps 9>>"/run/installer/step.$STEP_ID"
  flock -s 8
  flock 9
  if [[ -f /run/installer/lock ]] && read -r token </run/installer/lock && [[ $token != "$LOCK_TOKEN" ]]; then
    echo "another installer has taken over this host's lock" >&2
    exit 1
  fi
}

umask 022
