# shellcheck shell=bash
# Lets the cluster run under SELinux, whose mode stays as it is. The units label their own binaries as they start.

# Only the folders themselves: what is inside carries each pod's own label.
FOLDERS=(/etc/containerd /etc/kubernetes /var/lib/{cni,containerd,kubelet} /var/log/{containers,pods})

# The policy lets HAProxy use only web ports, and the API's can be any.
haproxy_is_confined() { has_role load-balancer && [[ $(getsebool haproxy_connect_any) == *" off" ]]; }

observe() {
  local folder
  [[ $SELINUX == true ]] || return 0
  if haproxy_is_confined; then echo "turn on the SELinux boolean haproxy_connect_any"; fi
  is_node || return 0
  [[ -z $(missing_packages container-selinux) ]] || echo "install the package container-selinux"
  for folder in "${FOLDERS[@]}"; do
    [[ $(restorecon -n -v "$folder" 2>&1) == "" ]] || echo "label $folder for SELinux"
  done
}

apply() {
  if haproxy_is_confined; then
    on_reset setsebool -P haproxy_connect_any off
    setsebool -P haproxy_connect_any on
  fi
  is_node || return 0
  install_packages container-selinux
  mkdir -p "${FOLDERS[@]}"
  restorecon "${FOLDERS[@]}"
}
