# shellcheck shell=bash
# Given: the arrays directories and patterns, in pairs. Prints the time, and each match with its own.
section now; printf '%(%s)T\n' -1
found=()
for index in "${!patterns[@]}"; do
  for path in "${directories[index]}"/${patterns[index]}; do [[ ! -e $path ]] || found+=("$path"); done
done
section files
if ((${#found[@]})); then stat -Lc '%Y %n' -- "${found[@]}"; fi
