# shellcheck shell=bash disable=SC2154
# Given: the arrays servers and queries (as printf escapes). Prints each server's replies, padded to 512 bytes.
ask_round() {
    local query
    for query in "${queries[@]}"; do
        # bash ends a write at a newline, which would split the datagram.
        if [[ $query == *'\x0a'* ]]; then
            printf %b "$query" | dd bs=512 iflag=fullblock status=none
        else
            printf %b "$query"
        fi
    done >&3
    timeout "$1" dd bs=512 count="${#queries[@]}" conv=sync status=none <&3
}
ask_server() {
    ask_round 0.7 3<>"/dev/udp/$1/$dns_port" || ask_round 1.5 3<>"/dev/udp/$1/$dns_port"
}
askers=()
for server in "${servers[@]}"; do
    exec {asker}< <(ask_server "$server" 2>/dev/null | base64 -w0)
    askers+=("$asker")
done
for index in "${!servers[@]}"; do
    section "dns ${servers[index]}"
    cat <&"${askers[index]}"
done
