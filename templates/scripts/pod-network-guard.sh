# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# Reloads the pod network when its nftables rules are gone or changed, as after a firewall's `flush ruleset`.
# It polls, because `nft monitor` would have to follow every change that kube-proxy makes.
LOADED=/run/installer/pod-network.rules

while sleep 3; do
  [[ -e $LOADED && $(nft list table ip installer 2>/dev/null) != "$(<"$LOADED")" ]] || continue
  systemctl -q is-active pod-network.service || continue
  echo "the nftables table ip installer was flushed or changed: loading it again"
  systemctl reload pod-network.service
done
