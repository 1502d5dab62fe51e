# shellcheck shell=bash
# Lets the cluster run under fapolicyd, which denies whatever no package has installed. The rules go by path, as
# programs change with each upgrade and images have no source of trust.

PROGRAMS=(containerd containerd-shim-runc-v2 ctr runc kubelet kube-proxy kube-apiserver kube-controller-manager
  kube-scheduler kubectl helm etcd etcdctl etcdutl)
DIRECTORIES=(/opt/cni/bin /run/containerd /var/lib/containerd /var/lib/kubelet)
CONFIG=/etc/fapolicyd
# The first rule that matches decides, and the stock denials begin at 30.
RULES_FILE=$CONFIG/rules.d/29-installer.rules

rules() {
  printf 'allow perm=any all : path=/usr/local/bin/%s\n' "${PROGRAMS[@]}"
  if is_node; then printf 'allow perm=any all : dir=%s/\n' "${DIRECTORIES[@]}"; fi
}

# fapolicyd does not start with both fapolicyd.rules and files in rules.d. Preflight reports the former.
takes_rules() { [[ ! -e $CONFIG/fapolicyd.rules ]] && compgen -G "$CONFIG/rules.d/*.rules" >/dev/null; }

# It compiles its rules as it starts.
needs_restart() { systemctl -q is-active fapolicyd && [[ $(<"$CONFIG/compiled.rules") != *"$(rules)"* ]]; }

observe() {
  takes_rules || return 0
  # A host that is only a balancer or an NFS server runs nothing but packages.
  is_node || has_role etcd || return 0
  holds "$RULES_FILE" "$(rules)" || echo "create $RULES_FILE"
  if needs_restart; then echo "restart fapolicyd"; fi
}

apply() {
  on_reset systemctl try-restart fapolicyd
  on_reset rm -f "$RULES_FILE"
  replace_file "$RULES_FILE" 644 <<<"$(rules)"
  if needs_restart; then systemctl restart fapolicyd; fi
}
