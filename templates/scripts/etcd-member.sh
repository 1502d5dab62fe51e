# shellcheck shell=bash
# etcd's data folder, and the members that it starts with. etcd reads those only while
# it has no data, so they are kept out of the unit and never cause a restart.

first_start() {
  echo "ETCD_INITIAL_CLUSTER=$ETCD_PEERS"
  echo "ETCD_INITIAL_CLUSTER_STATE=new"
  echo "ETCD_INITIAL_CLUSTER_TOKEN=$CLUSTER_ID"
}

first_start_is_right() {
  [[ -f /etc/etcd/first-start.env ]] &&
    [[ -d /var/lib/etcd/member/wal || $(</etc/etcd/first-start.env) == "$(first_start)" ]]
}

observe() {
  [[ -d /var/lib/etcd ]] || echo "create /var/lib/etcd"
  first_start_is_right || echo "create /etc/etcd/first-start.env"
}

apply() {
  mkdir -p /var/lib/etcd
  chmod 700 /var/lib/etcd
  first_start | replace_file /etc/etcd/first-start.env 644
}
