# shellcheck shell=bash
# Removes what the installer put on this host, by its own ledger, and nothing else. The record goes
# last, so that a reset which is cut short can be run again.

STATE=/var/lib/installer
RECORD=/etc/installer/cluster.json
KUBELET_FOLDERS=(/var/lib/kubelet /var/log/pods /var/log/containers /var/lib/cni /run/cni)
CONTAINERD_FOLDERS=(/run/containerd /var/lib/containerd /opt/containerd)

ran() { [[ -e $STATE/services/$1 || -e $STATE/files/%etc%systemd%system%$1.service ]]; }

# Whether the unit $1 came with a package that the site had installed. It gets its configuration back, and keeps running.
is_the_sites() {
  case $1 in
    haproxy | keepalived | nfs-ganesha) ! grep -qsx -- "$1" $STATE/packages ;;
    nfs-server) ! grep -qsxE 'nfs-kernel-server|nfs-utils' $STATE/packages ;;
    *) [[ $1 != *.timer && ! -e $STATE/files/%etc%systemd%system%$1.service ]] ;;
  esac
}

observe() {
  [[ -e $RECORD ]] || return 0
  local unit
  for unit in "$STATE"/services/*; do
    [[ -e $unit ]] || continue
    if is_the_sites "${unit##*/}"; then echo "give ${unit##*/} back to the site"; else echo "stop and remove ${unit##*/}"; fi
  done
  if ran etcd; then echo "delete etcd's data and snapshots"; fi
  if ran kubelet; then echo "delete the containers, their images and their local volumes"; fi
  [[ ! -s $STATE/packages ]] || echo "remove the packages $(sort -u $STATE/packages | paste -sd ' ')"
  echo "remove the installed files, and put back those that they replaced"
}

# Nothing is kept, so nothing is gained by the minute that an API server without etcd takes to stop.
end_units() {
  systemctl stop --no-block -- "$@" || true
  systemctl kill -s KILL -- "$@" || true
  systemctl stop -- "$@" || true
} 2>/dev/null

stop_units() {
  local stamp units=()
  for stamp in "$STATE"/services/*; do
    [[ -e $stamp ]] || continue
    if is_the_sites "${stamp##*/}"; then sites_units+=("${stamp##*/}"); else units+=("${stamp##*/}"); fi
  done
  for stamp in "$STATE"/files/%etc%systemd%system%*.service; do
    [[ ! -e $stamp ]] || units+=("${stamp##*%}")
  done
  if ran kubelet; then end_units kubelet; fi
  if ran containerd; then stop_containers; fi
  for stamp in "${units[@]}"; do
    rm -f -- "/etc/systemd/system/"{multi-user,timers}".target.wants/${stamp%.service}"{,.service}
  done
  if ((${#units[@]})); then end_units "${units[@]}"; fi
}

# Through systemd, as `ctr tasks delete` can wait for ever. The shims are in containerd's own unit.
stop_containers() {
  end_units 'cri-containerd-*.scope' kubepods.slice
  systemctl kill -s KILL containerd 2>/dev/null || true
}

# A folder that is a mount point itself, such as a disk of its own, stays. So does a link, and what it leads to.
empty_folder() {
  local target folder
  [[ -d $1 ]] || return 0
  folder=$(realpath -- "$1")
  while read -r target; do
    printf -v target %b "$target"
    [[ $target != "$folder"/* ]] || umount -l -- "$target"
  done < <(findmnt -rn -o TARGET | sort -r)
  find "$folder" -xdev -mindepth 1 ! -name lost+found -delete
  [[ -L $1 ]] || mountpoint -q -- "$1" || rmdir --ignore-fail-on-non-empty -- "$1"
}

remove_network() {
  local name
  for name in /run/netns/cni-*; do
    [[ ! -e $name ]] || ip netns delete "${name##*/}"
  done
  if ran pod-network; then
    for name in cni0 vxlan0; do ip link delete "$name" 2>/dev/null || true; done
  fi
  for name in "ip installer" "ip kube-proxy" "ip6 kube-proxy"; do nft "delete table $name" 2>/dev/null || true; done
  for name in iptables ip6tables; do
    command -v "$name-save" >/dev/null || continue
    # The kubelet's and the CNI plugins' chains.
    if "$name-save" 2>/dev/null | grep -E 'KUBE-|CNI-' >/dev/null; then
      "$name-save" | grep -vE 'KUBE-|CNI-' | "$name-restore"
    fi
  done
}

# The ledger has what was asked for, which another package may provide. One that fails must not keep the others.
remove_rpms() {
  local wanted name names=()
  for wanted; do
    if name=$(rpm -q --whatprovides "$wanted" --qf '%{NAME} '); then names+=("${name%% *}"); fi
  done
  ((${#names[@]})) || return 0
  rpm -e "${names[@]}" || for name in "${names[@]}"; do rpm -e "$name" || true; done
}

remove_packages() {
  local packages
  [[ -s $STATE/packages ]] || return 0
  mapfile -t packages < <(sort -u $STATE/packages)
  # Without their dependents: a package that something else has come to need stays.
  if command -v dpkg >/dev/null; then
    dpkg --purge "${packages[@]}" || true
  else
    remove_rpms "${packages[@]}"
  fi
  # The purge leaves HAProxy's chroot.
  if [[ " ${packages[*]} " == *" haproxy "* ]] && ! command -v haproxy >/dev/null; then empty_folder /var/lib/haproxy; fi
}

# $1 is the file's entry in the ledger.
restore_file() {
  local path original=$STATE/originals/${1##*/}
  path=$(<"$1")
  if [[ -e $original ]]; then cp -a -- "$original" "$path"; else rm -f -- "$path"; fi
  rm -f -- "${path%/*}/.${path##*/}.installer-new"
}

restore_files() {
  local entry
  for entry in "$STATE"/files/*; do
    [[ ! -s $entry || $(<"$entry") == "$RECORD" ]] || restore_file "$entry"
  done
}

unlink_kubeconfig() {
  [[ $(readlink ~root/.kube/config) == /etc/kubernetes/admin.conf ]] || return 0
  rm -rf ~root/.kube/config ~root/.kube/cache
  rmdir --ignore-fail-on-non-empty ~root/.kube
}

apply() {
  local folder line folders=() sites_units=()
  stop_units
  if ran port-filter; then nft delete table ip installer_ports 2>/dev/null || true; fi
  if ran kubelet; then
    remove_network
    for folder in "${KUBELET_FOLDERS[@]}"; do empty_folder "$folder"; done
  fi
  if ran containerd; then
    for folder in "${CONTAINERD_FOLDERS[@]}"; do empty_folder "$folder"; done
  fi
  if ran etcd; then
    for folder in /var/lib/etcd /var/lib/etcd-snapshots; do empty_folder $folder; done
  fi
  if ran kube-apiserver; then empty_folder /var/log/kubernetes; fi
  unlink_kubeconfig
  if [[ -f $STATE/undo ]]; then
    while read -r line; do (eval "$line") </dev/null || true; done < <(tac $STATE/undo)
  fi
  restore_files
  remove_packages
  systemctl daemon-reload
  if ((${#sites_units[@]})); then systemctl try-reload-or-restart -- "${sites_units[@]}" || true; fi
  systemctl reset-failed 'kube*' 'etcd*' containerd 'pod-network*' port-filter 2>/dev/null || true
  [[ ! -f $STATE/folders ]] || mapfile -t folders < <(sort -ru $STATE/folders)
  # The daemons make these at their start, unseen by the ledger.
  if ran containerd; then folders+=(/etc/cni{/net.d,}); fi
  if ran kubelet; then folders+=(/usr/libexec/kubernetes{/kubelet-plugins{/volume{/exec,},},}); fi
  rm -rf $STATE /run/installer/{digests,pod-network.rules} $RECORD
  rmdir "${folders[@]}" /etc/installer 2>/dev/null || true
}
