# Ray's token and Redis's password travel unencrypted, so only these may connect at all.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: echelon, namespace: echelon}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    - from:  # KubeRay's operator, which asks the dashboard about jobs
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ray-system}
      ports:
        - port: 8265
    - from:  # Prometheus
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 8080
