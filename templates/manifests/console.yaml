# Headlamp. Its account is bound to no role, so it shows only what the token of whoever logs in allows.
apiVersion: v1
kind: Namespace
metadata:
  name: installer-console
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: console}
---
apiVersion: v1
kind: Service
metadata: {name: console}
spec:
  selector: {app: console}
  ports:
    - {name: http, port: 80, targetPort: 4466}
---
# Tokens never travel over plain HTTP.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: console
  annotations: {traefik.ingress.kubernetes.io/router.entrypoints: websecure}
spec:
  rules:
    - host: {{json add_on.name}}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: console, port: {name: http} } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: console}
spec:
  replicas: 1
  selector:
    matchLabels: {app: console}
  template:
    metadata:
      labels: {app: console}
    spec:
      serviceAccountName: console
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      {{add_on.placement.field}}: {{json add_on.placement.value}}
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      containers:
        - name: headlamp
          image: {{json add_on.image}}
          args: [-in-cluster, -plugins-dir=/headlamp/plugins]
          readinessProbe:
            httpGet: {port: 4466, path: /}
            periodSeconds: 2
            timeoutSeconds: 3
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 100
            runAsGroup: 101
            allowPrivilegeEscalation: false
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
