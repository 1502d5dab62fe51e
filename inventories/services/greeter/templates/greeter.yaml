apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: docker.io/library/busybox:1.37.0
          command: [sh, -c, 'echo "$GREETING" > /tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
          readinessProbe:
            httpGet: {path: /, port: 8080}
            periodSeconds: 1
          securityContext: {runAsUser: 65534, allowPrivilegeEscalation: false}
---
apiVersion: v1
kind: Service
metadata:
  name: greeter
spec:
  selector: {app: greeter}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: greeter
spec:
  rules:
    - host: {{ .Values.host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: greeter, port: {number: 80}}
