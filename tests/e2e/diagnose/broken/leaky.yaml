# It prints secrets, markup and a terminal escape, and exits.
apiVersion: v1
kind: Pod
metadata: {name: leaky}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: docker.io/library/busybox:1.37.0
      readinessProbe: {tcpSocket: {port: 8080}}
      command: [sh, /script/run]
      env:
        - {name: DB_PASSWORD, value: planted-in-a-variable}
        - {name: HIDDEN, valueFrom: {secretKeyRef: {name: leaky, key: word}}}
      volumeMounts: [{name: script, mountPath: /script}]
  volumes: [{name: script, configMap: {name: leaky}}]
---
apiVersion: v1
kind: Secret
metadata: {name: leaky}
stringData: {word: planted-in-a-secret}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: leaky}
data:
  run: |
    cat /var/run/secrets/kubernetes.io/serviceaccount/token; echo
    echo 'licence 7 has lapsed'
    printf 'Error: \033[2J<script>alert(1)</script> %s %s planted-in-the-inventory api_key=planted-in-a-log\n' "$DB_PASSWORD" "$HIDDEN"
    exit 3
