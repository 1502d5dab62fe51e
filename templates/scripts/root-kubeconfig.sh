# shellcheck shell=bash
# Makes root's kubectl work, and leaves a kubeconfig that root already has alone.

observe() {
  [[ -e ~root/.kube/config || -L ~root/.kube/config ]] || echo "link ~root/.kube/config to admin.conf"
}

apply() {
  mkdir -p ~root/.kube
  ln -s /etc/kubernetes/admin.conf ~root/.kube/config
}
