# shellcheck shell=bash
# Given: the arrays texts, digested and units, most (bytes), and whole (true or false).
# The section `files` has a line for each path and unit, and `bytes` the files that are listed there as `text`.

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

declare -A wanted=()
if $whole; then
  for entry in /var/lib/installer/files/*; do
    [[ -s $entry ]] && read -r path <"$entry" && digested+=("$path")
  done
  for stamp in /var/lib/installer/services/*; do
    [[ -f $stamp ]] || continue
    units+=("${stamp##*/}")
    digested+=("$stamp" "/var/lib/installer/last-working/${stamp##*/}.list")
    while read -r _ path; do digested+=(${path:+"$path"}); done <"$stamp"
  done
fi
for path in "${digested[@]}"; do wanted[$path]=digest; done
for path in "${texts[@]}"; do wanted[$path]=text; done

section files
found=() small=() large=()
for path in "${!wanted[@]}"; do
  if [[ -f $path ]]; then found+=("$path"); else echo "absent 0 0 $path"; fi
done
if ((${#found[@]})); then
  declare -A mode_of=()
  while read -r mode size path; do
    if [[ ${wanted[$path]} == text ]] || ((size <= most)); then
      small+=("$path")
      echo "text $mode $size $path"
    else
      large+=("$path")
      mode_of[$path]=$mode
    fi
  done < <(exec stat -Lc '%a %s %n' -- "${found[@]}")
  find_digests "${large[@]}"
  for path in "${large[@]}"; do echo "digest ${mode_of[$path]} ${digest_of[$path]} $path"; done
fi

if ((${#units[@]})); then
  active=$'\n'$(systemctl list-units --plain --no-legend --full --state=active,reloading -- "${units[@]/%/.service}")
  for unit in "${units[@]}"; do
    [[ -L /etc/systemd/system/multi-user.target.wants/$unit.service ]] && enabled=enabled || enabled=disabled
    [[ $active == *$'\n'"$unit.service "* ]] && state=active || state=inactive
    echo "unit $enabled $state $unit"
  done
fi
section bytes
if ((${#small[@]})); then cat -- "${small[@]}"; fi
