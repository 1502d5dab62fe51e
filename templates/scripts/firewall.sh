# shellcheck shell=bash
# Opens the cluster's ports, and lets pods' traffic through, in the host's firewall manager where one is active.
# The site's own rules stay, and nothing is reloaded.

# Whether address $2 is in the range $1.
covers() {
  local a b c d bits w x y z
  [[ $1 =~ ^[0-9.]+/[0-9]+$ ]] || return 1
  IFS=./ read -r a b c d bits <<<"$1"
  IFS=. read -r w x y z <<<"$2"
  ((((a ^ w) << 24 | (b ^ x) << 16 | (c ^ y) << 8 | (d ^ z)) >> (32 - bits) == 0))
}

# The zone of the cluster's interface, and any that claims the host's neighbours by their addresses.
firewalld_zones() {
  local interface active words word zone found=
  read -r _ interface _ <<<"$(ip -o -4 address show to "$ADDRESS")"
  active=$(firewall-cmd --get-active-zones) || return
  while read -ra words; do
    case ${words[0]:-} in
      interfaces:) [[ " ${words[*]} " != *" $interface "* ]] || found=$zone ;;
      sources:) for word in "${words[@]:1}"; do if covers "$word" "$ADDRESS"; then echo "$zone"; fi; done ;;
      *) zone=${words[0]:-} ;;
    esac
  done <<<"$active"
  if [[ -n $found ]]; then echo "$found"; else firewall-cmd --get-default-zone; fi
}

# firewalld_wants ZONE port|source|protocol VALUE...: now, and after a reload. Each call of firewall-cmd is slow.
firewalld_wants() {
  local zone=$1 kind=$2 when held value options
  for when in "" --permanent; do
    held=$(firewall-cmd ${when:+"$when"} --zone="$zone" "--list-${kind}s")
    options=()
    for value in "${@:3}"; do [[ " $held " == *" $value "* ]] || options+=("--add-$kind=$value"); done
    ((${#options[@]})) || continue
    "$act" "allow ${options[*]#*=} in firewalld's zone $zone${when:+ permanently}" \
      firewall-cmd ${when:+"$when"} --zone="$zone" "${options[@]}"
  done
}

for_firewalld() {
  local zones zone
  zones=$(firewalld_zones | sort -u)
  for zone in $zones; do firewalld_wants "$zone" port "${PORTS[@]}"; done
  if ((${#VRRP_PEERS[@]})); then
    for zone in $zones; do firewalld_wants "$zone" protocol vrrp; done
  fi
  if is_node; then firewalld_wants trusted source "$PODS"; fi
}

for_ufw() {
  local held rule words rules=("${PORTS[@]/#/allow }" "${VRRP_PEERS[@]/#/allow from }")
  if is_node; then rules+=("allow from $PODS" "route allow from $PODS" "route allow to $PODS"); fi
  held=$(ufw show added)$'\n'
  for rule in "${rules[@]}"; do
    [[ $held != *"ufw $rule"$'\n'* && $held != *"ufw $rule comment "* ]] || continue
    read -ra words <<<"$rule"
    "$act" "$rule in ufw" ufw "${words[@]}"
  done
}

say() { echo "$1"; }

carry_out() {
  local change=("${@:2}")
  case "$2 $3" in
    "ufw route") on_reset ufw route delete "${change[@]:2}" ;;
    ufw*) on_reset ufw delete "${change[@]:1}" ;;
    *) on_reset "${change[@]/#--add-/--remove-}" ;;
  esac
  "${change[@]}"
}

observe() {
  local act=say
  [[ $FIREWALL == none ]] || "for_$FIREWALL"
}

apply() {
  local act=carry_out
  "for_$FIREWALL"
}
