rule_files: [../rules/daemon.yml]
tests:
  - name: everything that can go wrong
    interval: 1m
    input_series:
      - {series: 'up{job="monitoring/fabricwatch", instance="a"}', values: 0x20}
      - {series: 'fabric_last_poll_timestamp_seconds{instance="a"}', values: 7x20}
      - {series: 'fabric_poll_interval_seconds{instance="a"}', values: 5x20}
      - {series: 'fabric_collector_success{instance="a", collector="device", target="mlx5_0"}', values: 0x20}
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="mlx5_0/1"}', values: 3x20}
      - {series: 'fabric_devices{instance="a"}', values: 0x20}
      - {series: 'fabric_status{instance="a"}', values: 3x20}
      - {series: 'fabric_config_ok{instance="a"}', values: 0x20}
      - {series: 'fabric_state_ok{instance="a"}', values: 0x20}
    alert_rule_test:
      - alertname: FabricwatchDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a, job: monitoring/fabricwatch}
            exp_annotations:
              summary: fabricwatch on a does not answer
              description: Faults on this host are not being reported. If the host is up, run `systemctl status fabricwatch` on it.
      - alertname: FabricwatchStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a}
            exp_annotations:
              summary: fabricwatch on a has stopped polling
              description: Its findings are out of date. Read `journalctl -u fabricwatch` on the host, then run `systemctl restart fabricwatch`.
      - alertname: FabricwatchBlind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a, collector: device, target: mlx5_0}
            exp_annotations:
              summary: fabricwatch on a cannot read device of mlx5_0
              description: Run `fabricwatch check` on the host to see why. If a read hangs, the adapter's firmware has often stopped responding.
      - alertname: FabricwatchCheckUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a, check: port_down, subject: mlx5_0/1}
            exp_annotations:
              summary: mlx5_0/1 on a cannot be checked for port_down
              description: A fault there could go unnoticed. Run `fabricwatch check` on the host to see why.
      - alertname: FabricwatchNothingToWatch
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a}
            exp_annotations:
              summary: fabricwatch on a finds no RDMA device
              description: Check that the adapter's driver is loaded, and that no device filter hides it. In a container, also check --path.rootfs.
      - alertname: FabricwatchConfigRefused
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a}
            exp_annotations:
              summary: fabricwatch on a refused its new configuration
              description: It still uses the old configuration, but a restart would fail. Run `fabricwatch config check` on the host to see the mistake.
      - alertname: FabricwatchStateNotSaved
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon, host: a, instance: a}
            exp_annotations:
              summary: fabricwatch on a has lost its baseline, or cannot write its state file
              description: Without its baseline it cannot notice that a link has become slower. Run `fabricwatch check` on the host, and look for a full or read-only disk.

  - name: only other jobs
    interval: 1m
    input_series:
      - {series: 'up{job="node", instance="a"}', values: 1x20}
    alert_rule_test:
      - alertname: FabricwatchAbsent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, scope: daemon}
            exp_annotations:
              summary: Prometheus has no fabricwatch target
              description: No fabric fault can raise an alert. Check service discovery, and that the name of the scrape job contains "fabricwatch".

  - name: a restart, a clock years behind, a slow poll by choice, one failed read and another job that is down
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1 0 0 1x20}
      - {series: 'up{job="node", instance="a"}', values: 0x20}
      - {series: 'fabric_last_poll_timestamp_seconds{instance="a"}', values: 0+60x20}
      - {series: 'fabric_poll_interval_seconds{instance="a"}', values: 5x20}
      - {series: 'fabric_last_poll_timestamp_seconds{instance="b"}', values: 7x20}
      - {series: 'fabric_poll_interval_seconds{instance="b"}', values: 3600x20}
      - {series: 'fabric_collector_success{instance="a", collector="nfs"}', values: 1 0 1x20}
      - {series: 'fabric_devices{instance="a"}', values: 0x20}
      - {series: 'fabric_status{instance="a"}', values: 0x20}
      - {series: 'fabric_config_ok{instance="a"}', values: 1x20}
      - {series: 'fabric_state_ok{instance="a"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}
