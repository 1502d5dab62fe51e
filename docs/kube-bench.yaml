# The installer's paths, for kube-bench. Put it in the place of cfg/BENCHMARK/config.yaml.
master:
  apiserver:
    confs: [/etc/systemd/system/kube-apiserver.service]
  controllermanager:
    confs: [/etc/systemd/system/kube-controller-manager.service]
  scheduler:
    confs: [/etc/systemd/system/kube-scheduler.service]
  etcd:
    confs: [/etc/systemd/system/etcd.service]
    datadirs: [/var/lib/etcd]
etcd:
  etcd:
    confs: [/etc/systemd/system/etcd.service]
    datadirs: [/var/lib/etcd]
node:
  kubelet:
    confs: [/etc/kubernetes/kubelet-config.json]
    kubeconfig: [/etc/kubernetes/kubelet.conf]
  proxy:
    confs: [/etc/kubernetes/kube-proxy-config.json]
    kubeconfig: [/etc/kubernetes/kube-proxy.conf]
