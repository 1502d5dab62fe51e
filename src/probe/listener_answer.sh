# shellcheck shell=bash
# Serves one connection on stdin and stdout. $0 is the unit and $1 the host.
# The installer may attach itself, and is then handed every TLS connection: a host has nothing that speaks TLS.
exec 4<>up
tell() { [[ -e attached ]] && echo "$*" >&4; }
IFS= read -r -N 3 -t 5 start
case $start in
GET)
    # With a time-out, bash would poll for each byte of a full-sized packet. The unit expires anyway.
    read -r path _ || exit
    if [[ $path == /installer-preflight ]]; then
        echo "installer-preflight $1"
    else
        tell visit http
        printf 'HTTP/1.0 400 Bad Request\r\n\r\n'
    fi
    ;;
CTL)
    read -r -t 5 unit && [[ $unit == "$0" ]] || exit
    cat <&4 &
    : >attached
    while read -r id data; do [[ -p down.$id ]] && base64 -d <<<"$data" 1<>"down.$id"; done
    rm attached
    kill $!
    ;;
$'\026'*)
    tell visit tls || exit
    mkfifo "down.$$"
    cat <>"down.$$" &
    chunk=$(printf %s "$start" | base64)
    while [[ $chunk ]] && tell "$$ $chunk"; do
        chunk=$(timeout 5 dd bs=2048 count=1 status=none | base64 -w0)
    done
    tell "$$ "
    kill $!
    ;;
PRO) tell visit proxy-protocol ;;
'') tell visit tcp ;;
*) tell visit http ;;
esac
