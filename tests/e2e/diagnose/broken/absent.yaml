# The registry has no such tag.
apiVersion: v1
kind: Pod
metadata: {name: absent}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: docker.io/library/busybox:0.0.0-absent
      readinessProbe: {tcpSocket: {port: 8080}}
