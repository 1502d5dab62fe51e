# shellcheck shell=bash disable=SC2154
# Given: prefix, unit, lifetime, host, answer (a script), tcp_ports (words) and udp_port (or nothing).
supervise() {
    local port addresses=()
    cd "/run/$unit" && mkfifo up || exit
    [[ $udp_port ]] && systemd-socket-activate -d -l "0.0.0.0:$udp_port" /bin/bash -c 'exec cat <&3 >datagrams' &
    for port in $tcp_ports; do addresses+=(-l "0.0.0.0:$port"); done
    [[ $tcp_ports ]] && systemd-socket-activate -a --inetd "${addresses[@]}" /bin/bash -c "$answer" "$unit" "$host" &
    wait
}
listening() {
    local port sockets
    sockets=$(ss -Htuln)
    for port in $tcp_ports $udp_port; do [[ $sockets == *" 0.0.0.0:$port "* ]] || return; done
}
section listener
# A run that was killed may have left its listener, which would hold the ports until it expires.
compgen -G "/run/$prefix*" >/dev/null && systemctl stop "$prefix*"
if [[ $tcp_ports$udp_port ]]; then
    # systemd itself puts BODY in the place of its name, as one word.
    # shellcheck disable=SC2016
    systemd-run --quiet --collect --unit="$unit" --description='Temporary listeners of installer preflight' \
        -p RuntimeMaxSec="$lifetime" -p RuntimeDirectory="$unit" -p RuntimeDirectoryMode=0700 -p KillSignal=SIGKILL \
        -p SuccessExitStatus=SIGKILL -p StandardOutput=null -p StandardError=null \
        --setenv=BODY="$(declare -p unit host answer tcp_ports udp_port; declare -f supervise); supervise" \
        /bin/bash -c '${BODY}' 2>&1 &&
        for _ in {1..100}; do
            listening && { echo up; break; }
            sleep 0.03
        done
fi
