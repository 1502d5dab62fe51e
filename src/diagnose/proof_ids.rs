//! The ids of the proofs of `verify` that a site can skip. Each is its step's name, with a dot for the slash.

use super::Entry;

pub const PROOFS: &[Entry] = &[
    Entry {
        id: "verify.node",
        title: "A node is not Ready, or is under pressure",
        explanation: "Every node must be Ready, and report none of DiskPressure, MemoryPressure, PIDPressure and \
            NetworkUnavailable.",
        fix: "Run `kubectl describe node NODE`, and free what its conditions say is short.",
    },
    Entry {
        id: "verify.new-pod",
        title: "A new pod does not start",
        explanation: "A short-lived pod in the namespace installer-verify must be admitted, scheduled and started. An \
            admission webhook that is down, or a cordon on every node, stops users' pods in the same way.",
        fix: "If a webhook is named, repair it or delete its entry from `kubectl get \
            validatingwebhookconfigurations,mutatingwebhookconfigurations`. If a policy refuses the pod on purpose, \
            exempt the namespace installer-verify. Otherwise `kubectl get nodes` shows which nodes take pods.",
    },
    Entry {
        id: "verify.pod-to-pod",
        title: "Pods on two nodes cannot reach each other",
        explanation: "The probe pod on each node fetches a line from the one on every other node, and 64 KiB from the \
            next node's.",
        fix: "Allow UDP port 4789 (VXLAN) in both directions between the named nodes. If only large packets are lost, \
            lower `network.mtu`. With your own network plugin, open its ports.",
    },
    Entry {
        id: "verify.egress",
        title: "Pods cannot reach addresses outside the cluster",
        explanation: "A pod on each node asks the node's own name server, which can only answer if the pod's address \
            was translated. Where no name server outside the nodes answers, it connects to the API's balancer.",
        fix: "Run `nft list ruleset` on the node, and let its forward chains accept the pod range. If pods are kept in \
            on purpose, add \"verify.egress\" to `checks.skip`.",
    },
    Entry {
        id: "verify.outside-dns",
        title: "Pods cannot resolve names outside the cluster",
        explanation: "A pod on each node asks cluster DNS for a name of the site and for a made-up one, and must learn \
            as much as the node does from its name servers. Preflight reports name servers that answer nothing.",
        fix: "Check the name servers in the nodes' /etc/resolv.conf, and `kubectl -n kube-system logs deploy/coredns`. \
            If the site has no DNS, add \"verify.outside-dns\" to `checks.skip`.",
    },
    Entry {
        id: "verify.router",
        title: "A router does not serve applications",
        explanation: "Another host requests the Ingress kube-system/installer-probe from each infra node over TLS, by \
            a name under `apps.domain`. The certificate must be the cluster's or the inventory's.",
        fix: "Open ports 80 and 443 on the infra node, and see `kubectl -n installer-router logs ds/router`.",
    },
    Entry {
        id: "verify.registry-push",
        title: "The registry does not accept a push",
        explanation: "The empty image installer/verify is pushed through a router, with the login `admin`.",
        fix: "See `kubectl -n installer-registry logs deploy/registry`, and check that its storage is writable and not \
            full.",
    },
    Entry {
        id: "verify.registry-pull",
        title: "A node cannot pull from the registry",
        explanation: "Each node's containerd pulls the empty image installer/verify from the registry's Service, with \
            the node's own login.",
        fix: "Run `installer apply`, which restores the node's /etc/containerd/certs.d. Then check that no firewall \
            rule blocks the Service's address and port 5000 from the node.",
    },
    Entry {
        id: "verify.console",
        title: "The console does not answer",
        explanation: "The console's first page is requested through a router, over TLS.",
        fix: "See `kubectl -n installer-console get ingress,pods` and `kubectl -n installer-console logs deploy/console`.",
    },
    Entry {
        id: "verify.volumes",
        title: "A node cannot mount an NFS volume",
        explanation: "Each node that takes pods mounts each of `nfs.volumes`, read-only and for a moment.",
        fix: "Check that the export admits the node (`exportfs -v` on the server), that port 2049 is open, and that \
            `modprobe nfs` works on the node.",
    },
];
