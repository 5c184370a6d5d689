rule_files: [../rules/recording.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'fabric_port_transmit_bytes_total{device="a", port="1"}', values: 0+600x10}
      - {series: 'fabric_port_receive_bytes_total{device="a", port="1"}', values: 0+3000x10}
      - {series: 'fabric_port_rate_bytes_per_second{device="a", port="1"}', values: 100x10}
      - {series: 'fabric_port_transmit_bytes_total{device="a", port="2"}', values: 0+600x10}
      - {series: 'fabric_port_info{device="a", port="2", kind="representor"}', values: 1x10}
      - {series: 'fabric_port_pma_total{device="a", port="1", counter="symbol_error"}', values: 0+60x10}
      - {series: 'fabric_port_pma_total{device="a", port="1", counter="port_xmit_wait"}', values: 0+60x10}
      - {series: 'fabric_nfs_read_bytes_total{mountpoint="/a"}', values: 0+60x10}
      - {series: 'fabric_nfs_written_bytes_total{mountpoint="/a"}', values: 0+120x10}
      - {series: 'fabric_nfs_mount_info{mountpoint="/a", transport="rdma"}', values: 1x10}
      - {series: 'fabric_nfs_mount_info{mountpoint="/b", transport="rdma", counted_at="/a"}', values: 1x10}
    promql_expr_test:
      - expr: '{__name__=~".+:.+"}'
        eval_time: 10m
        exp_samples:
          - {labels: 'instance:fabric_port_transmit_bytes:rate5m', value: 10}
          - {labels: 'instance:fabric_port_receive_bytes:rate5m', value: 50}
          - {labels: 'port:fabric_port_utilisation:ratio_rate5m{device="a", port="1"}', value: 0.5}
          - {labels: 'port:fabric_port_link_errors:rate5m{device="a", port="1"}', value: 1}
          - {labels: 'instance_transport:fabric_nfs_bytes:rate5m{transport="rdma"}', value: 3}
