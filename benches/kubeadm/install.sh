#!/bin/bash
# install.sh STOCK VERSION [packages] [images] [cluster]: kubeadm on the hosts of lab-ha.toml, from the lab's seat.
# Nothing waits for anything that it does not need: every host is prepared at once, and all join at once.
# shellcheck disable=SC2029,SC2087
set -euo pipefail
cd "$1"
version=$2 stages=" ${*:3} "

net=198.18.0
masters=(11 12 13)
nodes=("${masters[@]}" 21 22 31 32)
balancer=10
token=abcdef.0123456789abcdef
certificate_key=$(printf '%064d' 1)
run=$(mktemp -d)
trap 'for socket in "$run"/ssh-*; do ssh -qS "$socket" -O exit host; done; rm -r "$run"' EXIT

on() { ssh -c aes128-gcm@openssh.com -S "$run/ssh-$1" "root@$net.$1" "${@:2}"; }
connect() { ssh -c aes128-gcm@openssh.com -fNMS "$run/ssh-$1" "root@$net.$1"; }
wants() { [[ $stages == *" $1 "* ]]; }
is_master() { [[ " ${masters[*]} " == *" $1 "* ]]; }
all_succeed() { for job in "$@"; do wait "$job"; done; }
apt_install() { on "$1" DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2" >/dev/null; }
push() { tar -ch --mode=755 "${@:3}" | on "$1" "mkdir -p $2 && tar -xC $2"; }

await() {
  until [[ -e $run/$1 ]]; do
    [[ ! -e $run/failed ]] || exit 1
    sleep 0.1
  done
}

install_runtime() {
  push "$1" /usr/local/bin containerd containerd-shim-runc-v2 ctr runc
  on "$1" bash -e <<SCRIPT
mkdir -p /etc/containerd /etc/cni/net.d
cat >/etc/containerd/config.toml <<FILE
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$(<pause.reference)"
restrict_oom_score_adj = true
cni.bin_dir = "/opt/cni/bin"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = true }
FILE
cat >/etc/systemd/system/containerd.service <<FILE
[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Delegate=yes
KillMode=process
TasksMax=infinity
FILE
cat >/etc/systemd/system/kubelet.service <<'FILE'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml \$KUBELET_KUBEADM_ARGS --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf
Restart=always
RestartSec=1
FILE
systemctl start containerd
SCRIPT
}

# The pod network is plain routes, which is less work than any network add-on.
route_pods() {
  local other
  {
    echo "echo 1 | tee /proc/sys/net/{ipv4/ip_forward,bridge/bridge-nf-call-iptables} >/dev/null"
    echo "echo '{\"cniVersion\":\"1.0.0\",\"name\":\"pods\",\"plugins\":[{\"type\":\"bridge\",\"isDefaultGateway\":true,
      \"ipam\":{\"type\":\"host-local\",\"subnet\":\"10.128.$1.0/24\"}}]}' >/etc/cni/net.d/10-pods.conflist"
    for other in "${nodes[@]}"; do ((other == $1)) || echo "ip route add 10.128.$other.0/24 via $net.$other"; done
  } | on "$1" bash -e
}

prepare_node() {
  local jobs=() images=(pause kube-proxy coredns) tools=(kubelet kubeadm) image
  if is_master "$1"; then
    images+=(etcd kube-apiserver kube-controller-manager kube-scheduler)
    tools+=(kubectl)
  fi
  if wants packages; then
    apt_install "$1" "nftables iptables" &
    jobs+=($!)
    push "$1" /usr/local/bin "${tools[@]}" &
    jobs+=($!)
    push "$1" /opt/cni/bin bridge host-local loopback portmap &
    jobs+=($!)
    install_runtime "$1"
  fi
  if wants cluster; then route_pods "$1"; fi
  if wants images; then
    for image in "${images[@]}"; do
      on "$1" ctr -n k8s.io images import - <"$image.tar" >/dev/null &
      jobs+=($!)
    done
  fi
  all_succeed "${jobs[@]}"
}

run_balancer() {
  local master
  if wants packages; then apt_install "$1" haproxy; fi
  wants cluster || return 0
  on "$1" "cat >/etc/haproxy/haproxy.cfg && systemctl restart haproxy" <<FILE
defaults
  mode tcp
  timeout connect 2s
  timeout client 1h
  timeout server 1h
listen api
  bind :8443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fastinter 250ms downinter 250ms rise 1
$(for master in "${masters[@]}"; do echo "  server master$master $net.$master:6443"; done)
FILE
  touch "$run/balancer"
}

initialise() {
  local dns
  dns=$(<coredns.reference)
  await balancer
  on "$1" "cat >kubeadm.yaml && kubeadm init --config kubeadm.yaml --upload-certs" <<FILE
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $token}]
certificateKey: "$certificate_key"
nodeRegistration: {ignorePreflightErrors: [SystemVerification]}
skipPhases: [addon/coredns]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$version
controlPlaneEndpoint: api.lab.test:8443
networking: {podSubnet: 10.128.0.0/14, serviceSubnet: 172.30.0.0/16}
etcd: {local: {imageTag: 3.5.16-0}}
dns: {imageTag: ${dns##*:}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
evictionHard: {memory.available: 100Mi, nodefs.available: 200Mi, imagefs.available: 200Mi}
imageGCHighThresholdPercent: 100
imageGCLowThresholdPercent: 99
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0}
FILE
  touch "$run/initialised"
  # The lab's CoreDNS is older than the `disable` option in kubeadm's Corefile.
  on "$1" "kubeadm init phase addon coredns --config kubeadm.yaml --print-manifest | grep -vE '^ +disable ' |
    kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f -"
}

join() {
  local role=()
  if is_master "$1"; then role=(--control-plane --certificate-key "$certificate_key"); fi
  await initialised
  on "$1" kubeadm join api.lab.test:8443 --token "$token" --discovery-token-unsafe-skip-ca-verification \
    --ignore-preflight-errors SystemVerification "${role[@]}"
}

run_node() {
  prepare_node "$1"
  wants cluster || return 0
  if (($1 == masters[0])); then initialise "$1"; else join "$1"; fi
}

run_host() {
  trap '(($? == 0)) || touch "$run/failed"' EXIT
  connect "$1"
  if (($1 == balancer)); then run_balancer "$1"; else run_node "$1"; fi
}

hosts=()
for host in "$balancer" "${nodes[@]}"; do
  run_host "$host" </dev/null &
  hosts+=($!)
done
all_succeed "${hosts[@]}"
wants cluster || exit 0
on "${masters[0]}" bash -e <<SCRIPT
export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl wait --for=condition=Ready nodes --all --timeout=180s | grep -c 'condition met' | grep -x ${#nodes[@]}
kubectl -n kube-system wait --for=jsonpath='{.status.readyReplicas}' deployment/coredns --timeout=180s
SCRIPT
