apiVersion: 1
datasources:
  - name: Echelon
    uid: echelon
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    basicAuth: true
    basicAuthUser: echelon
    jsonData:
      timeInterval: 10s
    secureJsonData:
      basicAuthPassword: $__file{/etc/grafana/secrets/prometheus-password}
