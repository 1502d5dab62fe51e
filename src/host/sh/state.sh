# shellcheck shell=bash
# Given: the arrays texts, digested and units, most (bytes), and whole (true or false).
# The section `files` has a line for each path and unit, and `bytes` the files that are listed there as `text`.

# Puts the SHA-256 of each file in digest_of. Once a run has locked the host, a file is hashed only once until
# the next boot: the change time is part of what is remembered, and cannot be set back.
find_digests() {
  declare -gA digest_of=()
  local -A stamp_of=()
  local path digest stamp known notes=/run/installer/digests
  (($#)) || return 0
  while IFS='|' read -r stamp path; do
    if [[ -f $notes/${path//\//_} ]] && read -r digest known <"$notes/${path//\//_}" && [[ $known == "$stamp" ]]; then
      digest_of[$path]=$digest
    else
      stamp_of[$path]=$stamp
    fi
  done < <(exec stat -Lc '%i %s %z|%n' -- "$@")
  ((${#stamp_of[@]})) || return 0
  [[ -d $notes || ! -f /run/installer/lock ]] || mkdir -p $notes || true
  while read -r -d '' digest path; do
    digest_of[$path]=$digest
    [[ ! -d $notes ]] || echo "$digest ${stamp_of[$path]}" >"$notes/${path//\//_}" || true
  done < <(exec sha256sum -z -- "${!stamp_of[@]}")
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
