# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# Brings the devices, the routes to other nodes' pods and the nftables rules in line with the settings and the peers
# file, without interrupting traffic. A node's end of the tunnel has the first address of its pod range, and a MAC
# address made from that, so nothing has to be learnt.
set -euo pipefail
# What the rules looked like when they were loaded, for pod-network-guard.service and the installer to compare with.
LOADED=/run/installer/pod-network.rules

mac_of() {
  local a b c d
  IFS=./ read -r a b c d _ <<<"$1"
  printf -v mac '02:00:%02x:%02x:%02x:%02x' "$a" "$b" "$c" "$d"
}

IFS=./ read -r a b c d bits <<<"$SUBNET"
gateway=$a.$b.$c.$((d + 1))

mac_of "$SUBNET"
if [[ -e /sys/class/net/vxlan0 &&
  $(ip -d link show vxlan0) != *" $mac "*" id 1 local $ADDRESS "*" dstport $PORT "* ]]; then
  ip link delete vxlan0
fi
if [[ ! -e /sys/class/net/vxlan0 ]]; then
  ip link add vxlan0 address "$mac" type vxlan id 1 local "$ADDRESS" dstport "$PORT" nolearning
fi
# vmxnet3 corrupts tunnelled packets whose checksums are left to it. It may be below a bond or a VLAN.
for driver in /sys/class/net/*/device/driver; do
  [[ $driver -ef /sys/bus/pci/drivers/vmxnet3 ]] || continue
  ethtool -K vxlan0 tx-checksum-ip-generic off >/dev/null || echo "could not turn off checksum offload on vxlan0" >&2
  break
done
mac_of "$gateway"
[[ -e /sys/class/net/cni0 ]] || ip link add cni0 address "$mac" type bridge

# A file in sysctl.d that is read after ours may have turned these off at boot.
read -r _ uplink _ <<<"$(ip -o -4 address show to "$ADDRESS")"
for setting in /proc/sys/net/{bridge/bridge-nf-call-iptables,ipv4/{ip_forward,conf/{cni0,vxlan0,"$uplink"}/forwarding}}; do
  [[ ! -e $setting ]] || echo 1 >"$setting"
done

# The network plugin sets up only new pods. A pod may end at any moment, so a failure here is none.
while read -r index device state; do
  [[ $state =~ link-netns\ (cni-[^ ]+) ]] || continue
  pod=${BASH_REMATCH[1]} device=${device%@*}
  [[ $state != *,UP*" mtu $MTU "*" master cni0 "* ]] || continue
  [[ $(ip -n "$pod" -o link show eth0) == *" eth0@if$index "* ]] || continue
  {
    ip -n "$pod" -batch - <<<"link set eth0 mtu $MTU"$'\n'"neighbour flush dev eth0" &&
      ip link set "$device" mtu "$MTU" master cni0 up &&
      bridge link set dev "$device" hairpin on
  } || true
done < <(ip -o link show type veth)

declare -A wanted=()
routes="link set vxlan0 mtu $MTU up
address replace ${SUBNET%/*}/32 dev vxlan0
link set cni0 mtu $MTU up
address replace $gateway/$bits broadcast + dev cni0
route replace $SUBNET dev cni0 proto kernel scope link src $gateway
"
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

# A flush takes kube-proxy's rules too, and it may not write them all again for an hour.
if [[ -e $LOADED ]] && ! nft list table ip installer &>/dev/null; then
  systemctl --no-block try-restart kube-proxy.service || true
fi
# The priorities are filter and srcnat + 10, names that an old nft does not know.
nft -f - <<RULES
table ip installer
delete table ip installer
table ip installer {
  # VXLAN has no authentication, so only nodes may put packets into the pod network.
  chain input {
    type filter hook input priority 0;
    udp dport $PORT ip saddr != { $nodes } drop
  }
  chain postrouting {
    type nat hook postrouting priority 110;
    ip saddr $SUBNET ip daddr != { $PODS, 224.0.0.0/4 } masquerade fully-random
  }
}
RULES
mkdir -p "${LOADED%/*}"
nft list table ip installer >"$LOADED.new"
mv -f "$LOADED.new" "$LOADED"
