# Copy to /etc/grafana/provisioning/dashboards/.
apiVersion: 1
providers:
  - name: fabricwatch
    folder: fabricwatch
    type: file
    options:
      path: /usr/share/fabricwatch/dashboards
