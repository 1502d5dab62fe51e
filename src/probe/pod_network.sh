# shellcheck shell=bash
section ip
ip -o -d -force -batch - <<<$'link show\naddress show'
section routes; ip -4 -o route show
section neighbours; ip -4 -o neighbour show nud permanent
section tunnels; [[ ! -e /sys/class/net/vxlan0 ]] || bridge fdb show dev vxlan0
section unforwarded
for setting in /proc/sys/net/ipv4/conf/*/forwarding; do
    read -r value 2>/dev/null <"$setting" && [[ $value == 0 ]] && setting=${setting%/*} && echo "${setting##*/}"
done
if [[ -e /run/installer/pod-network.rules ]]; then
    section 'rules loaded'; show /run/installer/pod-network.rules
    section 'rules now'; nft list table ip installer 2>/dev/null
fi
