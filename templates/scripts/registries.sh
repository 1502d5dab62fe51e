# shellcheck shell=bash
# Removes the mirrors of registries that have left the inventory. The site's own files stay.

# Calls $1 with the folder of each.
each_stale() {
  local file first name
  for file in /etc/containerd/certs.d/*/hosts.toml; do
    [[ -s $file ]] || continue
    read -r first <"$file" || true
    name=${file%/*}
    [[ $first != "# Written by installer."* || " ${REGISTRIES[*]} " == *" ${name##*/} "* ]] || "$1" "$name"
  done
}

announce() { echo "remove $1/hosts.toml"; }

remove() {
  rm -f -- "$1"/installer-ca-*.pem "$1/hosts.toml"
  rmdir --ignore-fail-on-non-empty -- "$1"
}

observe() { each_stale announce; }

apply() { each_stale remove; }
