# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# Brings the VXLAN device and the routes to other nodes' pods in line with the peers file, without
# interrupting traffic. A node's end of the tunnel has the first address of its pod range, and a MAC
# address made from that, so nothing has to be learnt.
set -euo pipefail

mac_of() {
  local a b c d
  IFS=./ read -r a b c d _ <<<"$1"
  printf -v mac '02:00:%02x:%02x:%02x:%02x' "$a" "$b" "$c" "$d"
}

if [[ -e /sys/class/net/vxlan0 && $(ip -d link show vxlan0) != *" local $ADDRESS "* ]]; then
  ip link delete vxlan0
fi
mac_of "$SUBNET"
if [[ ! -e /sys/class/net/vxlan0 ]]; then
  ip link add vxlan0 address "$mac" type vxlan id 1 local "$ADDRESS" dstport "$PORT" nolearning
fi

declare -A wanted=()
routes="link set vxlan0 mtu $MTU up"$'\n'"address replace ${SUBNET%/*}/32 dev vxlan0"$'\n'
tunnels=
nodes=$ADDRESS
while read -r subnet address; do
  [[ $subnet != "$SUBNET" ]] || continue
  wanted[$subnet]=1
  [[ $address == "$ADDRESS" ]] || nodes+=", $address"
  mac_of "$subnet"
  tunnels+="fdb replace $mac dev vxlan0 dst $address self permanent"$'\n'
  routes+="neighbour replace ${subnet%/*} lladdr $mac dev vxlan0 nud permanent"$'\n'
  routes+="route replace $subnet via ${subnet%/*} dev vxlan0 onlink"$'\n'
done </etc/installer/pod-network.peers
while read -r subnet _; do
  [[ -z $subnet || -n ${wanted[$subnet]:-} ]] || routes+="route delete $subnet dev vxlan0"$'\n'
done <<<"$(ip -4 route show dev vxlan0)"
bridge -batch - <<<"$tunnels"
ip -batch - <<<"$routes"

nft -f - <<RULES
table ip installer
delete table ip installer
table ip installer {
  # VXLAN has no authentication, so only nodes may put packets into the pod network.
  chain input {
    type filter hook input priority filter;
    udp dport $PORT ip saddr != { $nodes } drop
  }
  chain postrouting {
    type nat hook postrouting priority srcnat + 10;
    ip saddr $SUBNET ip daddr != { $PODS, 224.0.0.0/4 } masquerade fully-random
  }
}
RULES
