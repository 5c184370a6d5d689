image:
  # Required: where you pushed the image that deploy/container/Containerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The daemon listens on this port of the node's own address, because the pod shares the node's network.
port: 19849
# The text of config.toml. `fabricwatch config example` prints every key.
config: ""
# More arguments for `fabricwatch serve`.
extraArgs: []
# To turn on TLS and authentication, name a Secret that holds web.yml and the certificates that web.yml names.
webConfigSecret: ""

# A directory on each node that keeps the baseline and the history, such as /var/lib/fabricwatch.
# If this is empty, both are lost whenever the pod is replaced, as at each upgrade.
# The chart makes user 65534 its owner. To guard against a typo, the path must contain "fabricwatch".
stateHostPath: ""

# The probe mesh ([probe] in `config`) needs /dev/infiniband in the pod. To get it, set deviceResource or privileged.
probe:
  # The resource that your RDMA device plugin offers, such as rdma/hca_shared_devices_a. Each pod asks for one.
  deviceResource: ""
  # Without a device plugin, Kubernetes lets only a privileged container open the node's devices.
  privileged: false
  # Adds a headless Service. If the nodes' own addresses are on the RDMA fabric, you can put its DNS name in `peers`.
  service: false

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Run on tainted nodes too, because they are often the ones with a fault.
tolerations:
  - operator: Exists
priorityClassName: ""
podLabels: {}
podAnnotations: {}
maxUnavailable: 10%

# For the Prometheus Operator. `labels` must match your Prometheus's selectors.
podMonitor:
  enabled: false
  labels: {}
  # More fields for the endpoint, such as scheme, tlsConfig and basicAuth.
  endpoint:
    interval: 15s
  # Applied after the chart's own, which set job to fabricwatch and instance to the node's name.
  relabelings: []
prometheusRule:
  enabled: false
  labels: {}

# Adds a ConfigMap with the message templates for Slack and email, for you to mount in Alertmanager. See docs/alerts.md.
alertmanagerTemplate:
  enabled: false

# Adds a ConfigMap for each dashboard, with the labels that Grafana's dashboard sidecar looks for.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
