# shellcheck shell=bash
# The loop of a persistent root shell; shell.rs is its other half. Scripts see these variables, hence the underscores.
#
# Request:  KIND SCRIPT_BYTES INPUT_BYTES \n SCRIPT [INPUT \n]
# Reply:    STDOUT MARK:status N \n STDERR MARK:end \n

__say() { printf '%s:%s\n' "$__mark" "$*"; }

# Passes on exactly the input. If that is cut short, the script is ended before it can take the part for the whole.
__feed() {
  dd bs=64K count="$__input" iflag=count_bytes,fullblock status=none
  read -r _ || kill -TERM 0
}

# Keeps the start and the end of a long stderr.
__keep_errors() {
  if IFS= read -r -N 65536 __errors; then __errors+=$(tail -c 196608); fi
}

# Connects to "HOST PORT SECONDS" and, if that works, turns the session into the connection.
__relay() {
  read -r host port seconds <<<"$__script"
  me=$BASHPID
  { read -r -t "$seconds" _ <> <(:) || kill -KILL "$me"; } >/dev/null 2>&1 4>&- &
  timer=$!
  { exec 3<>"/dev/tcp/$host/$port"; } 2>&1
  connected=$?
  # A subshell that has only just started can overlook SIGTERM until its `read` ends.
  kill -KILL "$timer"
  wait "$timer"
  ((connected == 0)) || return 1
  __say connected >&4
  cat <&3 >&4 &
  down=$!
  { cat; kill "$down"; } <&0 >&3 4>&- &
  wait "$down"
  kill "$!"
  return 0
}

__mark=${1:?}
export SSH_CONNECTION=$2 LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
set --
unset TMOUT CDPATH BASH_ENV
umask 022
cd / || exit
if [[ -t 0 ]]; then
  # Pipes on both sides: bash's `read` would change the terminal's modes, and programs would page and colour.
  stty raw -echo -iexten
  exec < <(exec cat)
  __reader=$!
  exec > >(cat)
  __printer=$!
fi
exec 4>&1 2>/dev/null
shopt -s lastpipe
read -r -a __stat </proc/self/stat
__say ready "${__stat[4]}"

# Scripts are not run from a function: bash complains on stderr when `set -e` leaves one through `eval`.
while read -r __kind __length __input && IFS= read -r -N "$__length" __script; do
  if [[ $__kind == dial ]]; then
    __relay | __keep_errors
    __status=${PIPESTATUS[0]}
    ((__status != 0)) || break
  elif ((__input == 0)); then
    (eval "shopt -u lastpipe; $__script") 2>&1 >&4 4>&- </dev/null | __keep_errors
    __status=${PIPESTATUS[0]}
  else
    __feed | {
      (eval "shopt -u lastpipe; $__script") 2>&1 >&4 4>&-
      __status=$?
      cat >/dev/null
      exit "$__status"
    } | __keep_errors
    __status=${PIPESTATUS[1]}
  fi
  printf '%s:status %s\n%s%s:end\n' "$__mark" "$__status" "$__errors" "$__mark"
done
exec >&- 4>&-
if [[ ${__printer-} ]]; then
  # sudo may not end while anything still holds its terminal.
  kill "$__reader"
  wait "$__printer"
fi
