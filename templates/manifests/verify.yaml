# Where `verify` starts its pod. Admission webhooks often exempt kube-system, so a pod there would prove less.
apiVersion: v1
kind: Namespace
metadata: {name: installer-verify}
