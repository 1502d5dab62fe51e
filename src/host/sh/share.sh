# shellcheck shell=bash
# Lets other hosts fetch one file for as long as an installer holds this host's lock.
# Given: unit, lock, store, address, port, file, and request, the unguessable name under which it is served.

# One connection, as nobody. It can open a link whose name it is told, and cannot list them.
answer() {
  local name offset
  read -r -t 10 -n 100 name offset && [[ $name =~ ^[0-9a-f]{64}$ && $offset =~ ^[0-9]+$ ]] || exit
  exec dd bs=1M skip="$offset" iflag=skip_bytes status=none <"$name"
}

# The installer stops the unit when it releases the lock. If it is killed, the lock lapses.
supervise() {
  local token expiry now
  cd "/run/$unit" || exit
  setpriv --reuid=65534 --regid=65534 --clear-groups --no-new-privs \
    systemd-socket-activate -a --inetd -l "$address:$port" /bin/bash -c "$(declare -f answer); answer" &
  while sleep 3 && { read -r token && read -r expiry; } <"$lock" && read -r now _ </proc/uptime; do
    if [[ $token == released ]] || ((${now%.*} >= expiry)); then break; fi
  done
  rm -f -- "$store"/*.tar
}

exec 6>>"$lock.share"
flock 6
if [[ ! -d /run/$unit ]]; then
  # systemd itself puts BODY in the place of its name, as one word.
  # shellcheck disable=SC2016
  systemd-run --quiet --collect --unit="$unit" --description='Binaries and images for other hosts, while installer runs' \
    -p RuntimeDirectory="$unit" -p RuntimeDirectoryMode=0711 -p TasksMax=200 -p KillSignal=SIGKILL \
    -p SuccessExitStatus=SIGKILL -p StandardOutput=null -p StandardError=null \
    --setenv=BODY="$(declare -p unit lock store address port; declare -f answer supervise); supervise" /bin/bash -c '${BODY}'
  for _ in {1..200}; do
    [[ -z $(ss -Htln src "$address:$port") ]] || break
    sleep 0.05
  done
fi
ln -sfT -- "$file" "/run/$unit/$request"
