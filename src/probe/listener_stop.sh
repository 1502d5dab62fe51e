# shellcheck shell=bash disable=SC2154
# Given: unit and udp_port (or nothing).
if [[ -d /run/$unit ]]; then
    section alive
    if [[ $udp_port ]]; then
        # Once our own datagram is in the file, so is every earlier one. A filter may drop ours too.
        for _ in {1..40}; do
            echo . >"/dev/udp/127.0.0.1/$udp_port"
            sleep 0.01
            datagrams=$(show "/run/$unit/datagrams")
            [[ $'\n'$datagrams$'\n' == *$'\n.\n'* ]] && break
        done
        [[ $datagrams || $(ss -Huln) == *" 0.0.0.0:$udp_port "* ]] && { section datagrams; echo "$datagrams"; }
    fi
    systemctl stop "$unit"
fi
