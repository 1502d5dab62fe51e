# Go's own library panics on this setting.
apiVersion: v1
kind: Pod
metadata: {name: panicky}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: registry.k8s.io/kube-apiserver:v1.34.3
      readinessProbe: {tcpSocket: {port: 8080}}
      command: [kube-apiserver]
      env: [{name: GODEBUG, value: fips140=nonsense}]
