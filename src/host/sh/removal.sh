# shellcheck shell=bash
# What `reset` and the end of a role are made of. Rust decides which to call, and with what.

# A directory that is a mount point itself, such as a disk of its own, stays. So does a link, and what it leads to.
empty_directory() {
  local target directory
  [[ -d $1 ]] || return 0
  directory=$(realpath -- "$1")
  while read -r target; do
    printf -v target %b "$target"
    [[ $target != "$directory"/* ]] || umount -l -- "$target"
  done < <(findmnt -rn -o TARGET | sort -r)
  find "$directory" -xdev -mindepth 1 ! -name lost+found -delete
  [[ -L $1 ]] || mountpoint -q -- "$1" || rmdir --ignore-fail-on-non-empty -- "$1"
}

# The pods' network namespaces, and the iptables chains of the kubelet and the CNI plugins.
remove_pod_networking() {
  local name
  for name in /run/netns/cni-*; do
    [[ ! -e $name ]] || ip netns delete "${name##*/}"
  done
  for name in iptables ip6tables; do
    command -v "$name-save" >/dev/null || continue
    if "$name-save" 2>/dev/null | grep -E 'KUBE-|CNI-' >/dev/null; then
      "$name-save" | grep -vE 'KUBE-|CNI-' | "$name-restore"
    fi
  done
}

# The ledger has what was asked for, which another package may provide. One that fails must not keep the others.
remove_rpms() {
  local wanted name names=()
  for wanted; do
    if name=$(rpm -q --whatprovides "$wanted" --qf '%{NAME} '); then
      names+=("${name%% *}")
    elif rpm -q --quiet "$wanted"; then
      names+=("$wanted")
    fi
  done
  ((${#names[@]})) || return 0
  rpm -e "${names[@]}" || for name in "${names[@]}"; do rpm -e "$name" || true; done
}

# Without their dependents: a package that something else has come to need stays.
remove_packages() {
  if command -v dpkg >/dev/null; then dpkg --purge "$@" || true; else remove_rpms "$@"; fi
}

restore_file() {
  local original=/var/lib/installer/originals/${1//\//%}
  if [[ -e $original ]]; then cp -a -- "$original" "$1"; else rm -f -- "$1"; fi
  rm -f -- "${1%/*}/.${1##*/}.installer-new"
}

# Given: the array undo, of lines that `on_reset` has recorded.
run_undo() {
  local line
  for line in "${undo[@]}"; do (eval "$line") </dev/null || true; done
}
