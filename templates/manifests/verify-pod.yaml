# The short-lived pod that shows that a new pod is admitted, scheduled and started.
apiVersion: v1
kind: Pod
metadata:
  name: {{json pod.name}}
  labels: {app: installer-verify}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 0
  tolerations: {{json pod.tolerations}}
  containers:
    - name: verify
      image: {{json pod.image}}
      # A kubelet reports a running pod a second sooner than one that has ended.
      command: [sleep, "30"]
      resources:
        requests: {cpu: 1m, memory: 8Mi}
        limits: {cpu: "1", memory: 64Mi}
      securityContext:
        runAsUser: 65534
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
        capabilities: {drop: [ALL]}
