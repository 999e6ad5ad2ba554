global:
  scrape_interval: 10s  # as often as Ray refreshes its metrics

scrape_configs:
  - job_name: ray
    authorization:
      type: Bearer
      credentials_file: ray-token  # beside this file
    # The dashboard lists the nodes as they come and go.
    http_sd_configs:
      - url: http://127.0.0.1:8265/api/prometheus/sd
        refresh_interval: 10s
        authorization:
          type: Bearer  # here, Prometheus 2.42 has no default
          credentials_file: ray-token
