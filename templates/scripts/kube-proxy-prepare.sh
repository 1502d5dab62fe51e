# shellcheck shell=bash
# Written by installer. Changes are overwritten.
# kube-proxy empties the chain of an endpoint that has gone, and remembers that only in memory. If the endpoint is
# back when it next starts, as an API server's is after a restart, it takes the chain for whole and never fills it.
# Under another name the chain is deleted as stale, and the endpoint gets a new one.

for family in ip ip6; do
  nft list table "$family" kube-proxy 2>/dev/null | grep -B1 -x $'\t}' | grep -o 'chain endpoint-[^ ]*' |
    while read -r _ chain; do
      nft rename chain "$family" kube-proxy "$chain" "endpoint-emptied/$$-$((++count))"
    done
done
