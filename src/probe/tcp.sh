# shellcheck shell=bash disable=SC2154
# Given: patience (seconds), greeting, and the array targets, each "HOST PORT BYTES".
reach() {
    local line reply
    exec 3<>"/dev/tcp/$2/$3" || return
    echo "$1 connected"
    if (($4)); then
        printf -v line "%-$(($4 - 1))s" "$greeting"
        # bash would write a jumbo packet in pieces.
        if (($4 > 1500)); then echo "$line" | dd bs="$4" iflag=fullblock status=none; else echo "$line"; fi >&3
        read -r -n 200 reply <&3
    fi 2>/dev/null
    echo "$1 answered $reply"
}
reach_all() {
    local index=0 target
    for target; do
        # shellcheck disable=SC2086
        reach $index $target &
        index=$((index + 1))
    done
    wait
}
section tcp
# bash cannot limit a connect, so timeout ends the whole group of them.
(export -f reach reach_all; export greeting; exec timeout "$patience" bash -fc 'reach_all "$@"' bash "${targets[@]}" 2>&1)
