# shellcheck shell=bash
# The OS packages that the host's roles need.

observe() {
  local package
  for package in $(missing_packages "${PACKAGES[@]}"); do echo "install the package $package"; done
}

apply() {
  install_packages "${PACKAGES[@]}"
}
