# It needs longer to start than its probe allows.
apiVersion: v1
kind: Pod
metadata: {name: slow}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: docker.io/library/busybox:1.37.0
      readinessProbe: {tcpSocket: {port: 8080}}
      command: [sh, -c, 'echo serving; sleep 90; exec httpd -f -p 8080']
      livenessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 2}
