# shellcheck shell=bash
echo "${EPOCHREALTIME:-$(date +%s.%N)}"
