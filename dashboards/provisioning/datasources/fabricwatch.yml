# Copy to /etc/grafana/provisioning/datasources/, unless Grafana already knows your Prometheus.
apiVersion: 1
datasources:
  - name: Prometheus (fabricwatch)
    uid: fabricwatch-prometheus
    type: prometheus
    access: proxy
    url: http://localhost:9090
    jsonData:
      # Prometheus's scrape interval, from which Grafana derives $__rate_interval.
      timeInterval: 15s
