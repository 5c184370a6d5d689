apiVersion: v2
name: fabricwatch
description: RDMA fabric monitor and Prometheus exporter
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
