# shellcheck shell=bash
# The OS packages that the host's roles need.

missing() {
  local package
  for package in "${PACKAGES[@]}"; do
    if [[ $OS_FAMILY == debian ]]; then
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
    else
      rpm -q --whatprovides "$package" >/dev/null || echo "$package"
    fi
  done
}

observe() {
  local package
  for package in $(missing); do echo "install the package $package"; done
}

apply() {
  local packages
  mapfile -t packages < <(missing)
  if [[ $OS_FAMILY == debian ]]; then
    export DEBIAN_FRONTEND=noninteractive
    # A reboot or a full disk may have cut an earlier install short.
    [[ -z $(ls /var/lib/dpkg/updates) ]] || dpkg --configure -a
    local install=(apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${packages[@]}")
    "${install[@]}" 2>/dev/null || { apt-get update -qq && "${install[@]}"; }
  else
    dnf install -q -y "${packages[@]}"
  fi
}
