apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: echelon-results, namespace: echelon}
spec:
  # Every node writes here. Name a storageClassName if the default class cannot be shared, or has no file locks.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
