apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: echelon-results, namespace: echelon}
spec:
  # Every node writes here. Name a storageClassName if the default class cannot be shared.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
