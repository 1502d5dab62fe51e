# shellcheck shell=bash
# Kernel modules and settings, now and at boot, and no swap.

MODULES=$'overlay\nbr_netfilter\nvxlan'
SETTINGS=$'net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1'
SWAP_LINE='^[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]'

holds() { [[ -f $1 && $(<"$1") == "$2" ]]; }
swap_is_on() { [[ $(</proc/swaps) == *$'\n'* ]]; }

observe() {
  local key value
  holds /etc/modules-load.d/installer.conf "$MODULES" || echo "create /etc/modules-load.d/installer.conf"
  holds /etc/sysctl.d/99-installer.conf "$SETTINGS" || echo "create /etc/sysctl.d/99-installer.conf"
  while read -r key _ value; do
    holds "/proc/sys/${key//.//}" "$value" || echo "set $key to $value"
  done <<<"$SETTINGS"
  if swap_is_on; then echo "turn swap off"; fi
  if grep -qsE "$SWAP_LINE" /etc/fstab; then echo "disable swap in /etc/fstab"; fi
}

apply() {
  local key value module
  replace_file /etc/modules-load.d/installer.conf 644 <<<"$MODULES"
  replace_file /etc/sysctl.d/99-installer.conf 644 <<<"$SETTINGS"
  # A module that is built in cannot be loaded. Preflight has tested for the features themselves.
  for module in $MODULES; do modprobe -q "$module" 2>/dev/null || true; done
  while read -r key _ value; do echo "$value" >"/proc/sys/${key//.//}"; done <<<"$SETTINGS"
  if swap_is_on; then swapoff -a; fi
  if grep -qsE "$SWAP_LINE" /etc/fstab; then sed -i -E "/$SWAP_LINE/s/^/# Disabled by installer: /" /etc/fstab; fi
}
