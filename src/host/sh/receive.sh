# shellcheck shell=bash
# Brings one binary or image archive to this host. Given: store, sha256 and size.
# What has arrived so far stays in the store, so that the next attempt carries on from there, from any source.
part=$store/$sha256.part

size_of() { if [[ -e $1 ]]; then stat -c %s -- "$1"; else echo 0; fi; }

# The source is of no use. The installer tries another.
give_up() {
  section refused
  echo "$*"
  section end
  exit 0
}

# A service's image may be private, so the host's own users cannot read what arrives.
open_store() {
  [[ -d $store && -d /run/installer ]] || mkdir -p /run/installer "$store"
  umask 077
}

# An earlier attempt may still run, as after a lost connection.
take_part() {
  open_store
  exec 6>>"/run/installer/artifact.$sha256"
  flock 6
}

is_intact() { [[ $(sha256sum <"$part") == "$sha256 "* ]] || { rm -f -- "$part"; return 1; }; }

# Given: request. bash cannot limit a pause, so each connection is ended after a while, and the next starts from there.
from_host() {
  local before now said status seconds=4
  take_part
  now=$(size_of "$part")
  while ((now < size)); do
    before=$now status=0
    # shellcheck disable=SC2016
    said=$(REQUEST="$request $now" timeout $seconds bash -c \
      'exec 3<>"/dev/tcp/$1/$2" && echo connected && echo "$REQUEST" >&3 &&
        exec dd bs=128K count="$3" iflag=count_bytes,fullblock status=none <&3 >>"$4"' \
      bash "$1" "$2" $((size - now)) "$part" 2>&1) || status=$?
    now=$(size_of "$part")
    if ((now == before)); then
      [[ $said ]] || give_up "no answer in $seconds s"
      [[ $said == connected* ]] || give_up "${said##*: }"
      ((status == 124 && seconds < 32)) || give_up "connected, but nothing came${said#connected}"
    fi
    ((seconds >= 32)) || seconds=$((seconds * 2))
  done
  is_intact || give_up "the file has the wrong checksum"
}

# Given: url, member (of a .tar.gz, or nothing) and the array proxy. Prints the file from byte $1 on.
download() {
  local setting curl=(curl -qgfsSL --proto '=http,https' --connect-timeout 5 --speed-limit 10000 --speed-time 30 -K -)
  for setting in "${proxy[@]}"; do export "${setting?}"; done
  if [[ $member ]]; then
    "${curl[@]}" <<<"url = $url" | tar -xzOf - --no-anchored -- "$member" | tail -c "+$(($1 + 1))"
  else
    "${curl[@]}" -C "$1" <<<"url = $url"
  fi
}

from_origin() {
  local now said
  command -v curl >/dev/null || give_up "curl is not installed"
  take_part
  now=$(size_of "$part")
  ((now >= size)) || said=$({ download "$now" | head -c $((size - now)) >>"$part"; } 2>&1) || give_up "$said"
  is_intact || give_up "the file has the wrong checksum"
}

# Writes nothing.
check_origin() {
  command -v curl >/dev/null || give_up "curl is not installed"
  [[ $(download 0 | sha256sum) == "$sha256 "* ]] || give_up "the download failed, or has the wrong checksum"
}

# Standard input is the gzip file $1 from byte $2 on. An earlier attempt that still runs writes the same bytes to the
# same places, so it is not waited for.
from_installer() {
  local packed=$store/$1.gz
  open_store
  dd of="$packed" bs=1M seek="$2" oflag=seek_bytes conv=notrunc status=none || { rm -f -- "$packed"; exit 1; }
  take_part
  gzip -dc <"$packed" >"$part" || { rm -f -- "$packed" "$part"; exit 1; }
  rm -f -- "$packed"
  is_intact || { echo "the file was damaged during the upload" >&2; exit 1; }
}

# The group is the listener's, in share.sh.
keep_archive() {
  chgrp 65534 -- "$part"
  chmod 640 -- "$part"
  mv -fT -- "$part" "$1"
}

# It is not synced, as that much would stall etcd's writes.
install_program() {
  umask 022
  guard
  stage "$1"
  mv -fTZ -- "$part" "$staged"
  chmod 755 -- "$staged"
  mv -fT -- "$staged" "$1"
  # For state.sh, which then need not hash it before the next boot.
  [[ -d /run/installer/digests ]] || mkdir -p /run/installer/digests
  stat -Lc "$sha256 %i %s %z" -- "$1" >"/run/installer/digests/${1//\//_}"
}
