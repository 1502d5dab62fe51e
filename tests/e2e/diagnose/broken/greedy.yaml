# It fills its memory, and logs nothing amiss.
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: docker.io/library/busybox:1.37.0
      readinessProbe: {tcpSocket: {port: 8080}}
      command: [sh, -c, 'echo serving; sleep 1; exec tail /dev/zero']
      resources: {limits: {memory: 32Mi}}
