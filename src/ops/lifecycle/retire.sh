# shellcheck shell=bash
# Given: data (etcd's directory), restored, is_master, is_member, and the functions of reset.sh.
# The file that shows a role to the next run goes last, so that a retirement which is cut short is finished.
pki=/etc/kubernetes/pki
units=/etc/systemd/system

halt() {
  local unit
  for unit; do
    rm -f -- $units/{multi-user,timers}".target.wants/$unit"{,.service}
    systemctl stop -- "$unit" 2>/dev/null || true
  done
}

# Of the files that match these patterns, those in the ledger.
take_back() {
  local pattern entry
  for pattern; do
    # shellcheck disable=SC2231
    for entry in $STATE/files/${pattern//\//%}; do
      [[ ! -s $entry ]] || { restore_file "$entry"; rm -f -- "$STATE/originals/${entry##*/}" "$entry"; }
    done
  done
}

forget() {
  local unit
  for unit; do rm -rf -- "$STATE/services/$unit" "$STATE/last-working/$unit"{,.list}; done
}

set_stale_data_aside() {
  rm -f $units/multi-user.target.wants/{kube-apiserver,etcd}.service
  end_units kube-controller-manager kube-scheduler kube-apiserver etcd
  [[ ! -e $data/member ]] || mv -T --backup=numbered -- "$data/member" "$data/before-restore-$restored"
}

retire_node() {
  local folder services=(kubelet kube-proxy pod-network-guard pod-network containerd)
  stop_containers
  halt "${services[@]}"
  remove_network
  for folder in "${KUBELET_FOLDERS[@]}" "${CONTAINERD_FOLDERS[@]}"; do empty_folder "$folder"; done
  take_back /etc/kubernetes/{,pki/}kube{let,-proxy}'*' /etc/{cni/net.d/,containerd/,installer/pod-network}'*' '/opt/cni/bin/*' \
    /usr/local/bin/{kubelet,kube-proxy,'containerd*',ctr,runc} $units/{kube-proxy,'pod-network*',containerd}.service
  rm -f /run/installer/pod-network.rules
  forget "${services[@]}"
  take_back $units/kubelet.service
  systemctl daemon-reload
}

retire_master() {
  local services=(kube-controller-manager kube-scheduler kube-apiserver)
  halt "${services[@]}"
  unlink_kubeconfig
  forget "${services[@]}"
  rm -f "$STATE/accepted-losses.json"
  echo "empty_folder /var/log/kubernetes" >>"$STATE/undo"
  take_back $pki/{apiserver,front-proxy,controller-manager,scheduler,admin,public,sa.,encryption}'*' $pki/etcd/ca.key \
    /etc/kubernetes/{admin.conf,controller-manager.conf,scheduler.conf,audit-policy.yaml,authentication.json} \
    /etc/kubernetes/admission-config.yaml \
    /usr/local/bin/{kube-apiserver,kube-controller-manager,kube-scheduler,kubectl,helm} \
    $units/kube-{apiserver,controller-manager,scheduler}.service
  $is_member || take_back /etc/installer/etcd.json
  take_back $pki/ca.key
  systemctl daemon-reload
}

# Its snapshots stay until `reset`: the new members have none yet.
retire_member() {
  halt etcd-guard etcd-snapshot.timer etcd
  empty_folder "$data"
  forget etcd etcd-guard etcd-snapshot.timer
  echo "empty_folder /var/lib/etcd-snapshots" >>"$STATE/undo"
  take_back $pki/etcd/{server,peer,healthcheck-client}'.*' '/etc/etcd/*' '/usr/local/bin/etcd*' \
    $units/{'etcd-*','etcd.service.d/*'}
  $is_master || take_back /etc/installer/etcd.json
  take_back $units/etcd.service
  systemctl daemon-reload
}

retire_balancer() {
  local unit
  for unit in keepalived haproxy; do
    [[ -e $units/$unit.service.d/installer.conf ]] || continue
    is_the_sites $unit || halt $unit
    take_back "/etc/$unit/*"
    systemctl try-reload-or-restart $unit
    forget $unit
    take_back $units/$unit.service.d/installer.conf
  done
  systemctl daemon-reload
}

retire_nfs() {
  take_back /etc/exports.d/installer.exports /etc/ganesha/ganesha.conf
  systemctl try-reload-or-restart nfs-server 2>/dev/null || true
  systemctl try-restart nfs-ganesha 2>/dev/null || true
  forget nfs-server nfs-ganesha
}

retire_port_filter() {
  halt port-filter
  forget port-filter
  take_back '/etc/installer/port-filter*' $units/port-filter.service
  systemctl daemon-reload
}
