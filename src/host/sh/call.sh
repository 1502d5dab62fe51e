# shellcheck shell=bash
# The start of every call. Given: REPLY_MARK, which no output can guess.
section() { printf '\036%s%s\n' "$REPLY_MARK" "$1"; }
# Prints a file, if it can be read, without a fork.
show() { local text; [[ -f $1 && -r $1 ]] && { IFS= read -r -d '' text <"$1" || true; printf %s "$text"; }; }
if_installed() { [[ ! -e $1 ]] || "$@"; }
unless_installed() { command -v "$1" >/dev/null || "${@:2}"; }
to_stderr() { "$@" >&2; }
