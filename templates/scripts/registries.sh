# shellcheck shell=bash
# Removes the mirrors of registries that have left the inventory. The site's own files stay.

stale() {
  local file first name
  for file in /etc/containerd/certs.d/*/hosts.toml; do
    [[ -s $file ]] || continue
    read -r first <"$file" || true
    name=${file%/*}
    [[ $first != "# Written by installer."* || " ${REGISTRIES[*]} " == *" ${name##*/} "* ]] || echo "$name"
  done
}

observe() {
  stale | while read -r folder; do echo "remove $folder/hosts.toml"; done
}

apply() {
  stale | while read -r folder; do
    rm -f -- "$folder"/installer-ca-*.pem "$folder/hosts.toml"
    rmdir --ignore-fail-on-non-empty -- "$folder"
  done
}
