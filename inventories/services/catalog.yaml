# An aggregated API shaped like OpenShift's Service Catalog: a pod on a master that dials the etcd members
# by name. A second kube-apiserver plays the part. It keeps its objects under /catalog, and serves one
# API that the cluster's own API servers do not. It is for the lab only: it can read all of etcd.
apiVersion: v1
kind: ConfigMap
metadata:
  name: apiserver
data:
  authentication.yaml: |
    apiVersion: apiserver.config.k8s.io/v1
    kind: AuthenticationConfiguration
    anonymous:
      enabled: true
      conditions: [{path: /healthz}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: apiserver
spec:
  replicas: 1
  selector:
    matchLabels: {app: apiserver}
  template:
    metadata:
      labels: {app: apiserver}
    spec:
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      containers:
        - name: apiserver
          image: registry.k8s.io/kube-apiserver:v1.34.3
          command:
            - kube-apiserver
            - --secure-port=6443
            - --cert-dir=/certs
            - --etcd-servers=https://master1.lab.test:2379,https://master2.lab.test:2379,https://master3.lab.test:2379
            - --etcd-prefix=/catalog
            - --etcd-cafile=/etcd/ca.crt
            - --etcd-certfile=/etcd/tls.crt
            - --etcd-keyfile=/etcd/tls.key
            - --feature-gates=StorageVersionMigrator=true
            - --runtime-config=storagemigration.k8s.io/v1alpha1=true
            # The cluster's API servers authorise each request, and only they can log in here.
            - --authorization-mode=AlwaysAllow
            - --authentication-config=/config/authentication.yaml
            - --requestheader-client-ca-file=/front-proxy-ca.crt
            - --requestheader-allowed-names=front-proxy-client
            - --requestheader-username-headers=X-Remote-User
            - --requestheader-group-headers=X-Remote-Group
            # It issues no tokens, but does not start without a key for them.
            - --service-account-issuer=https://catalog.invalid
            - --service-account-key-file=/etcd/tls.crt
            - --service-account-signing-key-file=/etcd/tls.key
          ports:
            - {name: https, containerPort: 6443}
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /healthz, port: https}
            periodSeconds: 2
          volumeMounts:
            - {name: certs, mountPath: /certs}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: etcd, mountPath: /etcd, readOnly: true}
            - {name: front-proxy-ca, mountPath: /front-proxy-ca.crt, readOnly: true}
      volumes:
        - {name: certs, emptyDir: {}}
        - {name: config, configMap: {name: apiserver}}
        - {name: etcd, secret: {secretName: etcd-client}}
        - {name: front-proxy-ca, hostPath: {path: /etc/kubernetes/pki/front-proxy-ca.crt, type: File}}
---
apiVersion: v1
kind: Service
metadata:
  name: apiserver
spec:
  selector: {app: apiserver}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.storagemigration.k8s.io
spec:
  group: storagemigration.k8s.io
  version: v1alpha1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: {namespace: kube-service-catalog, name: apiserver}
  insecureSkipTLSVerify: true
