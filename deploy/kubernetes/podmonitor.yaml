# For the Prometheus Operator. Add any label that its podMonitorSelector asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: echelon, namespace: echelon}
spec:
  selector:
    matchLabels: {app: echelon-ray}
  podMetricsEndpoints:
    - port: metrics  # KubeRay adds this port, 8080, to every node
      interval: 10s
      authorization:
        type: Bearer
        credentials: {name: echelon-ray, key: auth_token}
