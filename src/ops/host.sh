# shellcheck shell=bash
# Functions for every script that a step runs.
set -euo pipefail

# For glance.sh, which then need not hash the file.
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
