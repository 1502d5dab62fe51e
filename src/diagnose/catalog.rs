//! What each id that a diagnosis can give means, for `installer explain`.

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub id: &'static str,
    pub title: &'static str,
    pub explanation: &'static str,
    pub fix: &'static str,
}

/// The ids that only a diagnosis gives. It also gives some of preflight's, such as `dns.wildcard-search-domain`.
pub fn catalog() -> &'static [Entry] {
    ENTRIES
}

const ENTRIES: &[Entry] = &[
    Entry {
        id: "etcd.unreachable-from-pod",
        title: "An API server cannot reach etcd",
        explanation: "An API server that keeps its objects in etcd fails /healthz or exits because no member answers \
            it. Failed probes and restarts follow from that. A pod resolves names with its own search list, so etcd \
            can look fine from every host.",
        fix: "Resolve and dial the members from a pod on the same node; `installer gather` does both. If the names \
            lead elsewhere, see dns.wildcard-search-domain. If they are right, open port 2379 to the nodes.",
    },
    Entry {
        id: "etcd.cluster-id-mismatch",
        title: "etcd members belong to different clusters",
        explanation: "etcd refuses peers whose cluster id is not its own. Either one member started from another \
            cluster's data folder, or a member of an old cluster is still dialling in.",
        fix: "Compare `etcdctl endpoint status -w json` on every member. If one id differs, stop that member and \
            move its data folder aside. If all agree, stop the stranger.",
    },
    Entry {
        id: "pod.out-of-memory",
        title: "A container is killed for using too much memory",
        explanation: "The kernel killed the container, which leaves nothing in the container's log. The reason \
            OOMKilled or the kernel's log shows this. Exit code 137 alone does not: a failed probe gives the same code.",
        fix: "Raise the container's resources.limits.memory, or make it need less.",
    },
    Entry {
        id: "pod.killed-by-probe",
        title: "A probe kills a container",
        explanation: "The kubelet restarts a container whose liveness or startup probe keeps failing. One that needs \
            longer to start than the probe allows never gets to finish.",
        fix: "Add a startupProbe, or raise its failureThreshold, and check the probe's port and path.",
    },
    Entry {
        id: "pod.panic",
        title: "A program crashed",
        explanation: "The log holds a Go or Rust panic, or an uncaught Java or Python exception. The finding gives \
            the message and the first frame outside the language's runtime and crash handlers.",
        fix: "Read the code at that frame for the input that it did not expect, or run a release that mends it.",
    },
    Entry {
        id: "pod.exits",
        title: "A container exits or cannot start",
        explanation: "The container ends, or the runtime cannot start it, and no more specific rule applies. The \
            finding quotes the line that says why, where there is one.",
        fix: "Act on the quoted line. `kubectl logs --previous` shows the whole of the last attempt.",
    },
    Entry {
        id: "pod.not-ready",
        title: "A container runs but does not become ready",
        explanation: "Its readiness probe fails, and nothing in the evidence says why. It may still be starting.",
        fix: "Check the probe's port and path, and read the container's log for what it waits for.",
    },
    Entry {
        id: "pod.not-created",
        title: "A workload's pods are refused",
        explanation: "The API server refuses the pods that a controller asks for: a missing ServiceAccount, a quota \
            or an admission rule. There is no pod to look at, only the controller's event.",
        fix: "Act on the quoted refusal. The controller tries again by itself.",
    },
    Entry {
        id: "pod.image-pull",
        title: "An image cannot be pulled",
        explanation: "The node's runtime could not fetch the image: it does not exist, the registry wants \
            credentials, its certificate is not trusted, or it cannot be reached.",
        fix: "Correct the image's name and tag, or set the registry's mirror, CA or login under [registries].",
    },
    Entry {
        id: "pod.unschedulable",
        title: "No node can take a pod",
        explanation: "The scheduler ruled out every node. Its message counts the nodes by reason.",
        fix: "Change the pod's selector, tolerations, requests or claims, or add a node that fits.",
    },
    Entry {
        id: "pod.mount",
        title: "A volume cannot be mounted",
        explanation: "The pod waits for a volume. A mount error that later cleared is not reported.",
        fix: "Create the missing Secret, ConfigMap or path, or mend the storage that the quoted line names.",
    },
    Entry {
        id: "pod.sandbox",
        title: "A pod's sandbox cannot be made",
        explanation: "The runtime failed before any container started, mostly in the pod network's plugin or for \
            want of the pause image.",
        fix: "Act on the quoted line. On the node, see `journalctl -u containerd` and /etc/cni/net.d.",
    },
    Entry {
        id: "pod.evicted",
        title: "A pod was evicted",
        explanation: "The kubelet removed the pod because the node ran short of disk or memory, or because the pod \
            passed its own storage limit.",
        fix: "Free what the quoted line names on the node, or raise the pod's requests and limits.",
    },
    Entry {
        id: "olm.no-operator-group",
        title: "A namespace has no OperatorGroup",
        explanation: "OLM installs nothing in a namespace without one. Current releases show nothing on the \
            Subscription and make no InstallPlan; older ones say so on the InstallPlan.",
        fix: "Create one OperatorGroup in the namespace. OLM carries on once it appears.",
    },
    Entry {
        id: "olm.multiple-operator-groups",
        title: "A namespace has several OperatorGroups",
        explanation: "OLM needs exactly one in a namespace, and installs nothing there while there are more.",
        fix: "Delete all but one.",
    },
    Entry {
        id: "olm.missing-service-account",
        title: "An OperatorGroup names a ServiceAccount that does not exist",
        explanation: "OLM ignores such a group and reports \"no operator group found\", although there is one.",
        fix: "Create the ServiceAccount with the rights that the operator needs, or remove spec.serviceAccountName.",
    },
    Entry {
        id: "olm.install-plan-too-large",
        title: "An InstallPlan is too large for etcd",
        explanation: "One plan covers all of a namespace's Subscriptions, and it passed etcd's request limit of \
            1.5 MiB. The plan is left without a status. Raising etcd's limit only reaches gRPC's 2 MiB.",
        fix: "Spread the operators over several namespaces.",
    },
    Entry {
        id: "olm.resolution-failed",
        title: "A Subscription cannot be resolved",
        explanation: "The catalog has no such package or channel, or the operator's requirements conflict. One such \
            Subscription holds up all the others in its namespace.",
        fix: "Compare the Subscription with `kubectl get packagemanifest NAME -o yaml`.",
    },
    Entry {
        id: "olm.catalog-unhealthy",
        title: "A CatalogSource is not READY",
        explanation: "OLM cannot query the catalog, so Subscriptions that can see it do not resolve. The cause is \
            mostly in the catalog's pod.",
        fix: "Mend the pod with the label olm.catalogSource=NAME, or delete a catalog that is not needed.",
    },
    Entry {
        id: "olm.stalled",
        title: "OLM does not finish an install",
        explanation: "A Subscription has no InstallPlan, or a plan or ClusterServiceVersion failed, and the evidence \
            fits more than one cause.",
        fix: "Diagnose the output of `kubectl get subscriptions,installplans,csv,operatorgroups,sa -n NAMESPACE -o yaml`.",
    },
    Entry {
        id: "api.service-unavailable",
        title: "An aggregated API is down",
        explanation: "The API server cannot reach the server behind an APIService. Discovery then fails for every \
            client, and namespaces hang in deletion.",
        fix: "Mend the pods behind its Service, or delete the APIService if its server is gone for good.",
    },
    Entry {
        id: "pki.bad-certificate",
        title: "A certificate is refused",
        explanation: "It has expired, is not valid yet by the checker's clock, lacks the name that was dialled, or \
            comes from another CA. The refused side logs only \"bad certificate\"; the other side says which.",
        fix: "Compare both hosts' clocks, then the certificate's dates, names and issuer with the CA that checks it.",
    },
    Entry {
        id: "unit.failed",
        title: "A systemd unit does not run",
        explanation: "The unit failed, keeps restarting, is stopped, or runs without becoming ready. The finding \
            quotes the line of its journal that says why.",
        fix: "Act on the quoted line. `journalctl -u UNIT` on the host has the rest.",
    },
    Entry {
        id: "node.not-ready",
        title: "A node is not Ready",
        explanation: "The kubelet reports a fault, or has stopped reporting. The finding quotes its reason.",
        fix: "Act on the quoted line. `journalctl -u kubelet` on the node has the rest.",
    },
    Entry {
        id: "node.pressure",
        title: "A node is short of disk, memory or process ids",
        explanation: "The kubelet has passed an eviction threshold. The node stays Ready, but takes no new pods and \
            evicts running ones. NetworkUnavailable, which a network plugin sets, is reported here too.",
        fix: "For DiskPressure, free space or inodes (`df -h /var/lib/kubelet /var/lib/containerd` on the node). \
            Otherwise find the consumer with `systemd-cgtop`. The condition clears five minutes after its cause.",
    },
    Entry {
        id: "cluster.drift",
        title: "The cluster differs from the inventory",
        explanation: "Files, services, objects or the pod network's live state were changed by something else, or the \
            inventory was edited and not applied.",
        fix: "Run `installer apply --dry-run` to see the changes, and `installer apply` to make them.",
    },
    Entry {
        id: "step.rolled-back",
        title: "A service did not work with its new settings",
        explanation: "Its host has the last working files again. The hosts that had yet to take their turn are unchanged.",
        fix: "Correct or undo the setting that the service complains of, and resume.",
    },
    Entry {
        id: "step.failed",
        title: "A step failed, and no rule knows why",
        explanation: "Nothing in the gathered evidence explains the step's error, so the error stands as it is.",
        fix: "Act on the step's error. The bundle holds every host's journals and the cluster's objects.",
    },
];
