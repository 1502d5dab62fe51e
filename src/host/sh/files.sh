# shellcheck shell=bash
# Writing files, and the ledger of what `reset` undoes. Site scripts may call these too.

# Notes, for reset, that a file is ours, what it replaces, and the directories that are made for it.
enter_in_ledger() {
  local ledger=/var/lib/installer entry=${1//\//%} directory=${1%/*}
  [[ -d $ledger/files ]] || install -d -m 700 $ledger/files $ledger/originals
  if [[ ! -s $ledger/files/$entry && $1 != "$ledger"/* ]]; then
    [[ ! -e $1 || -e $ledger/files/$entry ]] || cp -a -- "$1" "$ledger/originals/$entry"
    echo "$1" >"$ledger/files/$entry"
  fi
  while [[ ! -d $directory/ ]]; do
    echo "$directory" >>$ledger/folders
    directory=${directory%/*}
  done
  [[ $directory == "${1%/*}" ]] || mkdir -p -- "${1%/*}"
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

# Given: the arrays texts and modes. All files are written out before any replaces an old one.
write_files() {
  local index paths=("$@")
  staged_files=()
  for index in "${!paths[@]}"; do
    stage "${paths[index]}"
    printf %s "${texts[index]}" >"$staged"
    [[ ${modes[index]} == 600 ]] || chmod "${modes[index]}" -- "$staged"
  done
  sync -- "${staged_files[@]}"
  for index in "${!paths[@]}"; do mv -fT -- "${staged_files[index]}" "${paths[index]}"; done
  sync -- "${staged_files[@]%/*}"
}

set_aside() { [[ ! -e $1 ]] || mv -T --backup=numbered -- "$1" "$2"; }

copy_once() { [[ -e $2 ]] || { install -D -m 600 -- "$1" "$2.part"; sync -- "$2.part"; mv -- "$2.part" "$2"; }; }

# Records a command for `reset` to run. It runs them last first.
on_reset() {
  local line
  printf -v line '%q ' "$@"
  remember undo "${line% }"
}

remember() {
  mkdir -p /var/lib/installer
  grep -qsxF -- "$2" "/var/lib/installer/$1" || echo "$2" >>"/var/lib/installer/$1"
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

await_step() { [[ ! -e /run/installer/step.$STEP_ID ]] || flock "/run/installer/step.$STEP_ID" true; }
