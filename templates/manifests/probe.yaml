# A small web server on every node. `verify` and diagnosis look at the cluster from inside it.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: installer-probe, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: installer-probe}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: installer-probe}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      tolerations:
        - operator: Exists
      containers:
        - name: probe
          image: {{json images.probe}}
          # As the first process, httpd would ignore SIGTERM and hold up each reboot for 90 s.
          command:
            - sh
            - -c
            - >-
              head -c 65536 /dev/zero > /www/large &&
              echo "$HOSTNAME" | tee /www/index.html &&
              trap exit TERM && { httpd -f -p 8080 -h /www & wait; }
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsUser: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: www, mountPath: /www}
      volumes:
        - {name: www, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: installer-probe, namespace: kube-system}
spec:
  selector: {app: installer-probe}
  ports:
    - {name: http, port: 80, targetPort: 8080}
