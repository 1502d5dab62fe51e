# shellcheck shell=bash
# Functions for every script that a step runs.
set -euo pipefail

# Sets $digest to a file's SHA-256, or to "absent". Large files are hashed once a boot: the change
# time is part of what is remembered, and cannot be set back.
digest_of() {
  local memo=/run/installer/digests/${1//\//_} stamp
  digest=absent
  [[ -f $1 ]] || return 0
  if [[ -f $memo ]] && read -r digest stamp <"$memo" && [[ $stamp == "$(stat -Lc '%i %s %z' -- "$1")" ]]; then
    return 0
  fi
  digest=$(sha256sum <"$1")
  digest=${digest%% *}
}

remember_digest() {
  [[ -d /run/installer/digests ]] || mkdir -p /run/installer/digests
  stat -Lc "$2 %i %s %z" -- "$1" >"/run/installer/digests/${1//\//_}"
}

# Sets $staged to a new, empty, private file beside $1, which is removed if the script fails.
staged_files=()
stage() {
  staged=${1%/*}/.${1##*/}.installer-new
  staged_files+=("$staged")
  trap '(($? == 0)) || rm -f -- "${staged_files[@]}"' EXIT
  [[ -d ${1%/*} ]] || mkdir -p -- "${1%/*}"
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
