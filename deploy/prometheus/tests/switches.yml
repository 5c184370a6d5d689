# Ports that fail together. The sweeper is s.
rule_files: [../rules/checks.yml]
tests:
  - name: a switch fails; a stays down after the others are back, and d fails later by itself
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="p"}', values: 0x9 2x30}
      - {series: 'fabric_check_status{instance="b", check="port_down", subject="p"}', values: 0x9 2x9 0x20}
      - {series: 'fabric_check_status{instance="c", check="port_down", subject="p"}', values: 0x10 2x8 0x20}
      - {series: 'fabric_check_status{instance="d", check="port_down", subject="p"}', values: 0x19 2x20}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="FabricManyLinksDown"})', eval_time: 12m, exp_samples: [{labels: "{}", value: 3}]}
    alert_rule_test:
      - alertname: FabricManyLinksDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, scope: fleet, instance: a, check: port_down, subject: p, incident: Ports of several hosts}
            exp_annotations:
              summary: p on a went down at the same time as ports on other hosts
              description: &fix First check what these hosts have in common, such as a switch or its power. Then run `fabricwatch check` on a host that stays down.
              remedy: *fix
              runbook_url: http://a:19849/runbooks/port_down

  - name: three ports of one host, and old faults of others
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="p"}', values: 0x9 2x10}
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="q"}', values: 0x9 2x10}
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="r"}', values: 0x9 2x10}
      - {series: 'fabric_check_status{instance="b", check="port_down", subject="p"}', values: 2x20}
      - {series: 'fabric_check_status{instance="c", check="port_down", subject="p"}', values: 2x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname="FabricManyLinksDown"}[20m])', eval_time: 20m, exp_samples: []}

  - name: the hosts of a switch name it, and the sweeper adds nothing, even while it lags behind the repair
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x20 0x15}
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", guid="0000:0000:0000:0001"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="1", peer_guid="0x0000000000000001", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="b", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x20 0x15}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", guid="0000:0000:0000:0002"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="2", peer_guid="0x0000000000000002", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="c", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x20 0x15}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", guid="0000:0000:0000:0003"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="3", peer_guid="0x0000000000000003", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="s", check="subnet_link_down", subject="0x1"}', values: _x6 2x20 stale}
      - {series: 'fabric_check_mismatch_info{instance="s", check="subnet_link_down", subject="0x1", actual="gone", expected="present", source="baseline"}', values: _x6 1x20 stale}
      - {series: 'fabric_fault_info{instance="s", check="subnet_link_down", subject="0x1", switch="leaf1"}', values: _x6 1x20 stale}
    promql_expr_test:
      - expr: count by (alertname, switch, incident) (count_over_time(ALERTS[40m]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="FabricPortDown", switch="leaf1"}', value: 3}
          - {labels: '{alertname="FabricManyLinksDown", switch="leaf1", incident="Switch leaf1"}', value: 3}

  - name: where the sweeper is first, the hosts add nothing
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x6 2x20}
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", guid="0000:0000:0000:0001"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="1", peer_guid="0x0000000000000001", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="b", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x6 2x20}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", guid="0000:0000:0000:0002"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="2", peer_guid="0x0000000000000002", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="c", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x6 2x20}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", guid="0000:0000:0000:0003"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="3", peer_guid="0x0000000000000003", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="s", check="subnet_link_down", subject="0x1"}', values: _x4 2x25}
      - {series: 'fabric_check_mismatch_info{instance="s", check="subnet_link_down", subject="0x1", actual="gone", expected="present", source="baseline"}', values: _x4 1x25}
      - {series: 'fabric_fault_info{instance="s", check="subnet_link_down", subject="0x1", switch="leaf1"}', values: _x4 1x25}
    promql_expr_test:
      - expr: count by (alertname, switch, incident) (count_over_time(ALERTS[20m]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FabricPortDown", switch="leaf1"}', value: 3}
          - {labels: '{alertname="FabricSubnetLinkDown", switch="leaf1", incident="Switch leaf1"}', value: 1}

  - name: two ports of one switch and one of another are no switch failure
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x9}
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", guid="0000:0000:0000:0001"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="1", peer_guid="0x0000000000000001", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="b", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x9}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", guid="0000:0000:0000:0002"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="2", peer_guid="0x0000000000000002", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="c", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x9}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", guid="0000:0000:0000:0003"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x2", name="MF0;leaf2:MQM8700/U1", port="1", peer_guid="0x0000000000000003", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
    promql_expr_test:
      - expr: count by (alertname, switch, incident) (count_over_time(ALERTS[10m]))
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FabricPortDown", switch="leaf1"}', value: 2}
          - {labels: '{alertname="FabricPortDown", switch="leaf2"}', value: 1}

  - name: a name that two switches have gives way to the GUID
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{instance="a", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x3 2x9}
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", guid="0000:0000:0000:0001"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x1", name="MF0;leaf1:MQM8700/U1", port="1", peer_guid="0x0000000000000001", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
      - {series: 'fabric_check_status{instance="c", check="port_down", subject="mlx5_0/1", device="mlx5_0"}', values: 0x9}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", guid="0000:0000:0000:0003"}', values: 1x40}
      - {series: 'fabric_subnet_link_info{instance="s", guid="0x2", name="MF0;leaf1:MQM8700/U1", port="1", peer_guid="0x0000000000000003", peer_port="1", peer_kind="adapter"}', values: 1x3 stale}
    promql_expr_test:
      - expr: count by (alertname, switch, incident) (count_over_time(ALERTS[9m]))
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="FabricPortDown", switch="0x1"}', value: 1}
