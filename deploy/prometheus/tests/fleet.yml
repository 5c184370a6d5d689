# Host a is the odd one. The test with fifty real daemons is in tests/monitoring.
rule_files: [../rules/fleet.yml]
tests:
  - name: a slow port and a slow slot
    interval: 1m
    input_series:
      - {series: 'fabric_port_rate_bytes_per_second{instance="a", device="mlx5_0", port="1"}', values: 12.5e9x20}
      - {series: 'fabric_port_info{instance="a", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="a", device="mlx5_0"}', values: 2e9x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="b", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="b", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="b", device="mlx5_0"}', values: 8e9x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="c", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="c", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="c", device="mlx5_0"}', values: 8e9x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="d", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="d", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="d", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="d", device="mlx5_0"}', values: 8e9x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="e", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="e", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="e", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="e", device="mlx5_0"}', values: 8e9x20}
    alert_rule_test:
      - alertname: FabricPortSlowerThanPeers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: port_rate_degraded, host: a, instance: a, device: mlx5_0, port: "1", board: B}
            exp_annotations:
              summary: mlx5_0/1 on a runs at 100Gb/s, slower than on similar hosts
              runbook_url: http://a:19849/runbooks/port_rate_degraded
      - alertname: FabricPcieSlowerThanPeers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: pcie_link_downtrained, host: a, instance: a, device: mlx5_0, board: B}
            exp_annotations:
              summary: mlx5_0 on a has 16Gb/s of PCIe bandwidth, less than on similar hosts
              runbook_url: http://a:19849/runbooks/pcie_link_downtrained

  - name: a storage port that is slower by design, and too few hosts to judge
    interval: 1m
    input_series:
      - {series: 'fabric_port_rate_bytes_per_second{instance="a", device="mlx5_0", port="1"}', values: 12.5e9x20}
      - {series: 'fabric_port_info{instance="a", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="b", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="b", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="c", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="c", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="d", device="mlx5_0", port="1"}', values: 25e9x20}
      - {series: 'fabric_port_info{instance="d", device="mlx5_0", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="d", device="mlx5_0", board="B"}', values: 1x20}
      - {series: 'fabric_port_rate_bytes_per_second{instance="e", device="mlx5_8", port="1"}', values: 12.5e9x20}
      - {series: 'fabric_port_info{instance="e", device="mlx5_8", port="1", kind="physical"}', values: 1x20}
      - {series: 'fabric_device_info{instance="e", device="mlx5_8", board="B"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: odd firmware
    interval: 1m
    input_series:
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", kind="physical", board="B", firmware="20.31"}', values: 1x70}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
      - {series: 'fabric_device_info{instance="d", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
      - {series: 'fabric_device_info{instance="e", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
    alert_rule_test:
      - alertname: FabricOddFirmware
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: firmware_mismatch, host: a, instance: a, trait: firmware, subject: mlx5_0, peers: B, actual: "20.31", usual: "20.39"}
            exp_annotations:
              summary: mlx5_0 on a has firmware 20.31; similar hosts have 20.39
              runbook_url: http://a:19849/runbooks/firmware_mismatch

  - name: half way through an upgrade
    interval: 1m
    input_series:
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", kind="physical", board="B", firmware="20.31"}', values: 1x70}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", kind="physical", board="B", firmware="20.31"}', values: 1x70}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
      - {series: 'fabric_device_info{instance="d", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
      - {series: 'fabric_device_info{instance="e", device="mlx5_0", kind="physical", board="B", firmware="20.39"}', values: 1x70}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[70m])', eval_time: 70m, exp_samples: []}

  - name: an odd MTU
    interval: 1m
    input_series:
      - {series: 'fabric_ipoib_info{instance="a", interface="ib0", mode="datagram"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="a", interface="ib0"}', values: 2044x20}
      - {series: 'fabric_interface_up{instance="a", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="b", interface="ib0", mode="datagram"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="b", interface="ib0"}', values: 4092x20}
      - {series: 'fabric_interface_up{instance="b", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="c", interface="ib0", mode="datagram"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="c", interface="ib0"}', values: 4092x20}
      - {series: 'fabric_interface_up{instance="c", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="d", interface="ib0", mode="datagram"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="d", interface="ib0"}', values: 4092x20}
      - {series: 'fabric_interface_up{instance="d", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="e", interface="ib0", mode="datagram"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="e", interface="ib0"}', values: 4092x20}
      - {series: 'fabric_interface_up{instance="e", interface="ib0"}', values: 1x20}
    alert_rule_test:
      - alertname: FabricOddMtu
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: ipoib_mtu_mismatch, host: a, instance: a, trait: mtu, subject: ib0, peers: ib0 datagram, actual: "2044", usual: "4092"}
            exp_annotations:
              summary: ib0 on a has MTU 2044; similar hosts have 4092
              runbook_url: http://a:19849/runbooks/ipoib_mtu_mismatch

  - name: an odd mode, whose MTU is no second alert
    interval: 1m
    input_series:
      - {series: 'fabric_ipoib_info{instance="a", interface="ib0", mode="datagram"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="a", interface="ib0"}', values: 2044x20}
      - {series: 'fabric_interface_up{instance="a", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="b", interface="ib0", mode="connected"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="b", interface="ib0"}', values: 65520x20}
      - {series: 'fabric_interface_up{instance="b", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="c", interface="ib0", mode="connected"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="c", interface="ib0"}', values: 65520x20}
      - {series: 'fabric_interface_up{instance="c", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="d", interface="ib0", mode="connected"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="d", interface="ib0"}', values: 65520x20}
      - {series: 'fabric_interface_up{instance="d", interface="ib0"}', values: 1x20}
      - {series: 'fabric_ipoib_info{instance="e", interface="ib0", mode="connected"}', values: 1x20}
      - {series: 'fabric_interface_mtu_bytes{instance="e", interface="ib0"}', values: 65520x20}
      - {series: 'fabric_interface_up{instance="e", interface="ib0"}', values: 1x20}
    alert_rule_test:
      - alertname: FabricOddIpoibMode
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: ipoib_mode_mismatch, host: a, instance: a, trait: ipoib_mode, subject: ib0, peers: ib0, actual: "datagram", usual: "connected"}
            exp_annotations:
              summary: ib0 on a has the IPoIB mode datagram; similar hosts have connected
              runbook_url: http://a:19849/runbooks/ipoib_mode_mismatch
      - {alertname: FabricOddMtu, eval_time: 16m, exp_alerts: []}

  - name: another subnet manager
    interval: 1m
    input_series:
      - {series: 'fabric_port_sm_lid{instance="a", device="mlx5_0", port="1"}', values: 9x20}
      - {series: 'fabric_port_state{instance="a", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="a", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
      - {series: 'fabric_port_sm_lid{instance="b", device="mlx5_0", port="1"}', values: 1x20}
      - {series: 'fabric_port_state{instance="b", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="b", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
      - {series: 'fabric_port_sm_lid{instance="c", device="mlx5_0", port="1"}', values: 1x20}
      - {series: 'fabric_port_state{instance="c", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="c", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
      - {series: 'fabric_port_sm_lid{instance="d", device="mlx5_0", port="1"}', values: 1x20}
      - {series: 'fabric_port_state{instance="d", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="d", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
      - {series: 'fabric_port_sm_lid{instance="e", device="mlx5_0", port="1"}', values: 1x20}
      - {series: 'fabric_port_state{instance="e", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="e", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
    alert_rule_test:
      - alertname: FabricOddSubnetManager
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: subnet_manager, host: a, instance: a, trait: subnet_manager, subject: mlx5_0/1, peers: mlx5_0/1 0xfe80, actual: "9", usual: "1"}
            exp_annotations:
              summary: mlx5_0/1 on a has its subnet manager at LID 9; similar hosts have 1
              runbook_url: http://a:19849/runbooks/subnet_manager

  - name: one fabric with two managers
    interval: 1m
    input_series:
      - {series: 'fabric_port_sm_lid{instance="a", device="mlx5_0", port="1", fabric="f"}', values: 1x20}
      - {series: 'fabric_port_state{instance="a", device="mlx5_0", port="1", fabric="f"}', values: 4x20}
      - {series: 'fabric_port_info{instance="a", device="mlx5_0", port="1", fabric="f", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
      - {series: 'fabric_port_sm_lid{instance="b", device="mlx5_0", port="1", fabric="f"}', values: 9x20}
      - {series: 'fabric_port_state{instance="b", device="mlx5_0", port="1", fabric="f"}', values: 4x20}
      - {series: 'fabric_port_info{instance="b", device="mlx5_0", port="1", fabric="f", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
    alert_rule_test:
      - alertname: FabricSubnetManagerSplit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: subnet_manager, fabric: f, peers: mlx5_0/1 0xfe80}
            exp_annotations:
              summary: Hosts in fabric f see 2 different subnet managers (port and subnet prefix mlx5_0/1 0xfe80)
              description: The subnet may have split in two. Run `sminfo` on a host in each part, and read `fabricwatch explain subnet_manager`.

  - name: two subnets that nobody has called one
    interval: 1m
    input_series:
      - {series: 'fabric_port_sm_lid{instance="a", device="mlx5_0", port="1"}', values: 1x20}
      - {series: 'fabric_port_state{instance="a", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="a", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
      - {series: 'fabric_port_sm_lid{instance="b", device="mlx5_0", port="1"}', values: 9x20}
      - {series: 'fabric_port_state{instance="b", device="mlx5_0", port="1"}', values: 4x20}
      - {series: 'fabric_port_info{instance="b", device="mlx5_0", port="1", kind="physical", subnet_prefix="0xfe80"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: an odd host is left out while its daemon ignores the subjects, turns the checks off or has them under maintenance
    interval: 1m
    input_series:
      - {series: 'fabric_device_info{instance="a", device="mlx5_0", pci="0000:0b:00.0", kind="physical", board="B", firmware="20.31"}', values: 1x480}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="a", device="mlx5_0"}', values: 2e9x480}
      - {series: 'fabric_port_rate_bytes_per_second{instance="a", device="mlx5_0", port="1"}', values: 1e9x480}
      - {series: 'fabric_port_info{instance="a", device="mlx5_0", port="1", kind="physical"}', values: 1x480}
      - {series: 'fabric_device_info{instance="b", device="mlx5_0", pci="0000:0b:00.0", kind="physical", board="B", firmware="20.39"}', values: 1x480}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="b", device="mlx5_0"}', values: 8e9x480}
      - {series: 'fabric_port_rate_bytes_per_second{instance="b", device="mlx5_0", port="1"}', values: 2e9x480}
      - {series: 'fabric_port_info{instance="b", device="mlx5_0", port="1", kind="physical"}', values: 1x480}
      - {series: 'fabric_device_info{instance="c", device="mlx5_0", pci="0000:0b:00.0", kind="physical", board="B", firmware="20.39"}', values: 1x480}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="c", device="mlx5_0"}', values: 8e9x480}
      - {series: 'fabric_port_rate_bytes_per_second{instance="c", device="mlx5_0", port="1"}', values: 2e9x480}
      - {series: 'fabric_port_info{instance="c", device="mlx5_0", port="1", kind="physical"}', values: 1x480}
      - {series: 'fabric_device_info{instance="d", device="mlx5_0", pci="0000:0b:00.0", kind="physical", board="B", firmware="20.39"}', values: 1x480}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="d", device="mlx5_0"}', values: 8e9x480}
      - {series: 'fabric_port_rate_bytes_per_second{instance="d", device="mlx5_0", port="1"}', values: 2e9x480}
      - {series: 'fabric_port_info{instance="d", device="mlx5_0", port="1", kind="physical"}', values: 1x480}
      - {series: 'fabric_device_info{instance="e", device="mlx5_0", pci="0000:0b:00.0", kind="physical", board="B", firmware="20.39"}', values: 1x480}
      - {series: 'fabric_pcie_bandwidth_bytes_per_second{instance="e", device="mlx5_0"}', values: 8e9x480}
      - {series: 'fabric_port_rate_bytes_per_second{instance="e", device="mlx5_0", port="1"}', values: 2e9x480}
      - {series: 'fabric_port_info{instance="e", device="mlx5_0", port="1", kind="physical"}', values: 1x480}
      - {series: 'fabric_check_ignored{instance="a", check="firmware_mismatch", subject="mlx5_0"}', values: 1x90 stale}
      - {series: 'fabric_check_ignored{instance="a", check="pcie_link_downtrained", subject="0000:0b:00.0"}', values: 1x90 stale}
      - {series: 'fabric_check_ignored{instance="a", check="port_rate_degraded", subject="mlx5_0/1"}', values: 1x90 stale}
      - {series: 'fabric_check_ignored{instance="a", check="firmware_mismatch"}', values: _x90 1x90 stale}
      - {series: 'fabric_check_ignored{instance="a", check="pcie_link_downtrained"}', values: _x90 1x90 stale}
      - {series: 'fabric_check_ignored{instance="a", check="port_rate_degraded"}', values: _x90 1x90 stale}
      - {series: 'fabric_check_maintenance{instance="a", check="firmware_mismatch", subject="mlx5_0"}', values: _x180 1x90 stale}
      - {series: 'fabric_check_maintenance{instance="a", check="pcie_link_downtrained", subject="0000:0b:00.0", device="mlx5_0"}', values: _x180 1x90 stale}
      - {series: 'fabric_check_maintenance{instance="a", check="port_rate_degraded", subject="mlx5_0/1"}', values: _x180 1x90 stale}
      - {series: 'instance:fabric_maintenance:until{instance="a"}', values: _x270 1x90 stale}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[360m])', eval_time: 360m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing", host="a"})', eval_time: 430m, exp_samples: [{labels: "{}", value: 3}]}
