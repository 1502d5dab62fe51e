# An object that only the catalog's API server can store. Nothing acts on it.
apiVersion: storagemigration.k8s.io/v1alpha1
kind: StorageVersionMigration
metadata:
  name: sample
spec:
  resource: {group: lab.test, version: v1, resource: samples}
