# The application that `verify` requests through each router. Its name cannot be guessed from outside.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: installer-probe
  namespace: kube-system
  annotations: {traefik.ingress.kubernetes.io/router.entrypoints: websecure}
spec:
  rules:
    - host: {{json probe.name}}
      http:
        paths:
          - {path: /, pathType: Exact, backend: {service: {name: installer-probe, port: {name: http} } } }
