# shellcheck shell=bash
# Kernel modules and settings, no swap, and NetworkManager kept off the pod network: now and at every boot.

MODULES=$'overlay\nbr_netfilter\nvxlan'
MODULES_FILE=/etc/modules-load.d/installer.conf
SETTINGS=$'net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1'
# The last file wins, and hardening guides turn forwarding off in ones named 99-*.
SETTINGS_FILE=/etc/sysctl.d/zz-installer.conf
# `sysctl --system` and tuned read /etc/sysctl.conf even later.
CONTRARY_LINE='^[[:space:]]*net\.(ipv4\.ip_forward|ipv4\.conf\.all\.forwarding|bridge\.bridge-nf-call-iptables)[[:space:]]*=[[:space:]]*0'
SWAP_LINE='^[[:space:]]*[^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap([[:space:]]|$)'
UNMANAGED=$'[device-installer]\nmatch-device=interface-name:cni0;interface-name:vxlan0\nmanaged=0'
UNMANAGED_FILE=/etc/NetworkManager/conf.d/installer.conf

has_line() {
  local line
  [[ -f $1 ]] || return
  while IFS= read -r line || [[ $line ]]; do [[ ! $line =~ $2 ]] || return 0; done <"$1"
  return 1
}

swap_is_on() { [[ $(</proc/swaps) == *$'\n'* ]]; }
network_manager_is_told() { [[ ! -d /etc/NetworkManager ]] || holds "$UNMANAGED_FILE" "$UNMANAGED"; }

disable_lines() {
  has_line "$@" || return 0
  on_reset sed -i --follow-symlinks 's/^# Disabled by installer: //' "$1"
  sed -i --follow-symlinks -E "/$2/s/^/# Disabled by installer: /" "$1"
}

# What turns swap on at boot besides fstab: zram, a GPT partition's type, the site's own unit. Each follows $1.
swap_units() {
  local link name
  for link in /{etc/systemd/system,run/systemd/generator{,.late}}/*.{wants,requires}/{*.swap,{zramswap,zram-config,dphys-swapfile}.service}; do
    name=${link##*/}
    [[ -e $link && ! /etc/systemd/system/$name -ef /dev/null ]] || continue
    grep -qsx SourcePath=/etc/fstab "$link" || echo "$1$name"
  done
}

stop_swap() {
  local unit units
  mapfile -t units < <(swap_units "")
  if swap_is_on; then on_reset swapon -a; fi
  disable_lines /etc/fstab "$SWAP_LINE"
  for unit in "${units[@]}"; do
    if [[ -f /etc/systemd/system/$unit ]]; then
      on_reset systemctl enable -- "$unit"
      systemctl -q disable -- "$unit"
    else
      on_reset systemctl unmask -- "$unit"
      systemctl -q mask -- "$unit"
    fi
  done
  swap_is_on || return 0
  # systemd would turn on again what it last read in fstab.
  systemctl daemon-reload
  swapoff -a
}

observe() {
  local key value
  holds "$MODULES_FILE" "$MODULES" || echo "create $MODULES_FILE"
  holds "$SETTINGS_FILE" "$SETTINGS" || echo "create $SETTINGS_FILE"
  while read -r key _ value; do
    holds "/proc/sys/${key//.//}" "$value" || echo "set $key to $value"
  done <<<"$SETTINGS"
  if has_line /etc/sysctl.conf "$CONTRARY_LINE"; then echo "disable the lines of /etc/sysctl.conf that stop forwarding"; fi
  network_manager_is_told || echo "create $UNMANAGED_FILE"
  [[ $KEEP_SWAP != true ]] || return 0
  if swap_is_on; then echo "turn swap off"; fi
  if has_line /etc/fstab "$SWAP_LINE"; then echo "disable swap in /etc/fstab"; fi
  swap_units "disable "
}

apply() {
  local key value module
  replace_file "$MODULES_FILE" 644 <<<"$MODULES"
  replace_file "$SETTINGS_FILE" 644 <<<"$SETTINGS"
  disable_lines /etc/sysctl.conf "$CONTRARY_LINE"
  # A module that is built in cannot be loaded. Preflight has tested for the features themselves.
  for module in $MODULES; do modprobe -q "$module" 2>/dev/null || true; done
  while read -r key _ value; do echo "$value" >"/proc/sys/${key//.//}"; done <<<"$SETTINGS"
  if ! network_manager_is_told; then
    replace_file "$UNMANAGED_FILE" 644 <<<"$UNMANAGED"
    if systemctl -q is-active NetworkManager; then systemctl reload NetworkManager; fi
  fi
  [[ $KEEP_SWAP == true ]] || stop_swap
}
