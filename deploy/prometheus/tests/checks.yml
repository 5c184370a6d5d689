# Generated from the checks: run `FABRICWATCH_UPDATE=1 cargo test generated`.
rule_files: [../rules/checks.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'fabric_host_info{instance="node7:19849", hostname="node7"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="device_missing", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="device_missing", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="device_missing", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="device_fault", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="device_fault", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="device_fault", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_down", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_down", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_down", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_no_subnet_manager", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_no_subnet_manager", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_no_subnet_manager", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_rate_degraded", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_rate_degraded", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_rate_degraded", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_flapping", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_flapping", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_flapping", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_error_rate", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_error_rate", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_error_rate", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_signal_degraded", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_signal_degraded", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_signal_degraded", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_counter_saturated", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_counter_saturated", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_counter_saturated", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_congested", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_congested", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="port_congested", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="rdma_transport_errors", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="rdma_transport_errors", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="rdma_transport_errors", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="firmware_mismatch", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="firmware_mismatch", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="firmware_mismatch", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="bond_member_down", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="bond_member_down", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="bond_member_down", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="transceiver_out_of_range", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="transceiver_out_of_range", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="transceiver_out_of_range", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_link_downtrained", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_link_downtrained", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_link_downtrained", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_bandwidth_limited", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_bandwidth_limited", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_bandwidth_limited", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_errors", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_errors", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pcie_errors", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="gpu_direct_blocked", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="gpu_direct_blocked", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="gpu_direct_blocked", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="gpu_link_degraded", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="gpu_link_degraded", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="gpu_link_degraded", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_link_down", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_link_down", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_link_down", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_mode_mismatch", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_mode_mismatch", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_mode_mismatch", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_mtu_mismatch", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_mtu_mismatch", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ipoib_mtu_mismatch", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_unavailable", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_unavailable", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_unavailable", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_fallback", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_fallback", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_fallback", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_mount_missing", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_mount_missing", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_mount_missing", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_transport_stalled", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_transport_stalled", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_transport_stalled", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_server_unreachable", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_server_unreachable", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_server_unreachable", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_errors", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_errors", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_rdma_errors", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_stale", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_stale", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_stale", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_slow", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_slow", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfs_slow", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfsd_rdma_listener_missing", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfsd_rdma_listener_missing", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nfsd_rdma_listener_missing", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nvme_rdma_fallback", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nvme_rdma_fallback", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="nvme_rdma_fallback", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_gid_mismatch", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_gid_mismatch", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_gid_mismatch", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_mtu_low", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_mtu_low", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_mtu_low", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_pause_storm", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_pause_storm", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="roce_pause_storm", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="rdma_bypassed", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="rdma_bypassed", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="rdma_bypassed", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="arp_flux", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="arp_flux", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="arp_flux", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="verbs_unavailable", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="verbs_unavailable", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="verbs_unavailable", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="memlock_low", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="memlock_low", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="memlock_low", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pkey_missing", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pkey_missing", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="pkey_missing", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="virtual_function_down", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="virtual_function_down", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="virtual_function_down", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ceph_rdma_config", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ceph_rdma_config", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="ceph_rdma_config", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_manager", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_manager", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_manager", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_down", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_down", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_down", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_degraded", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_degraded", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_degraded", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_port_errors", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_port_errors", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_port_errors", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_cabling", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_cabling", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_cabling", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_congested", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_congested", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_congested", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_fan", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_fan", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_fan", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_power", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_power", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_power", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_temperature", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_temperature", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_temperature", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_firmware", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_firmware", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_firmware", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_rebooted", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_rebooted", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="switch_rebooted", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_signal", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_signal", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_link_signal", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_cable_out_of_range", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_cable_out_of_range", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="subnet_cable_out_of_range", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_port_isolated", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_port_isolated", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_port_isolated", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_peer_unreachable", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_peer_unreachable", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_peer_unreachable", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_mtu_blackhole", subject="bad"}', values: 2x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_mtu_blackhole", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_mtu_blackhole", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_loss", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_loss", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_loss", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_latency", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_latency", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="probe_latency", subject="unread"}', values: 3x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="config_ineffective", subject="bad"}', values: 1x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="config_ineffective", subject="good"}', values: 0x2}
      - {series: 'fabric_check_status{instance="node7:19849", check="config_ineffective", subject="unread"}', values: 3x2}
    alert_rule_test:
      - alertname: FabricDeviceMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: device_missing, subject: bad}
            exp_annotations:
              summary: "bad on node7: An adapter is gone, or has no RDMA device"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain device_missing`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/device_missing
      - alertname: FabricDeviceFault
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: device_fault, subject: bad}
            exp_annotations:
              summary: "bad on node7: The driver reports a firmware, thermal, cable, PCIe or transmit fault"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain device_fault`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/device_fault
      - alertname: FabricPortDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: port_down, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port that should have a link has none"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_down`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_down
      - alertname: FabricPortNoSubnetManager
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: port_no_subnet_manager, subject: bad, incident: Subnet manager}
            exp_annotations:
              summary: "bad on node7: An InfiniBand link is up, but no subnet manager has activated it"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_no_subnet_manager`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_no_subnet_manager
      - alertname: FabricPortRateDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: port_rate_degraded, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port is slower than it should be"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_rate_degraded`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_rate_degraded
      - alertname: FabricPortFlapping
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: port_flapping, subject: bad}
            exp_annotations:
              summary: "bad on node7: A link keeps going down and coming back"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_flapping`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_flapping
      - alertname: FabricPortErrorRate
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: port_error_rate, subject: bad}
            exp_annotations:
              summary: "bad on node7: A link is corrupting data"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_error_rate`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_error_rate
      - alertname: FabricPortSignalDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: port_signal_degraded, subject: bad}
            exp_annotations:
              summary: "bad on node7: A link has more bit errors than FEC can repair, or nearly so"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_signal_degraded`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_signal_degraded
      - alertname: FabricPortCounterSaturated
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: port_counter_saturated, subject: bad}
            exp_annotations:
              summary: "bad on node7: An error counter is full, so new errors no longer show"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_counter_saturated`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_counter_saturated
      - alertname: FabricPortCongested
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: port_congested, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port keeps waiting to send, or drops outgoing packets"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain port_congested`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/port_congested
      - alertname: FabricRdmaTransportErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: rdma_transport_errors, subject: bad}
            exp_annotations:
              summary: "bad on node7: RDMA packets are being lost and sent again"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain rdma_transport_errors`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/rdma_transport_errors
      - alertname: FabricFirmwareMismatch
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: firmware_mismatch, subject: bad}
            exp_annotations:
              summary: "bad on node7: Firmware or driver is not the expected one, or differs between identical boards"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain firmware_mismatch`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/firmware_mismatch
      - alertname: FabricBondMemberDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: bond_member_down, subject: bad}
            exp_annotations:
              summary: "bad on node7: A RoCE or IPoIB bond runs with a member down or slow"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain bond_member_down`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/bond_member_down
      - alertname: FabricTransceiverOutOfRange
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: transceiver_out_of_range, subject: bad}
            exp_annotations:
              summary: "bad on node7: A transceiver's temperature or light level is outside its limits"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain transceiver_out_of_range`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/transceiver_out_of_range
      - alertname: FabricPcieLinkDowntrained
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: pcie_link_downtrained, subject: bad}
            exp_annotations:
              summary: "bad on node7: A PCIe link runs slower or narrower than it can"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain pcie_link_downtrained`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/pcie_link_downtrained
      - alertname: FabricPcieBandwidthLimited
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: pcie_bandwidth_limited, subject: bad}
            exp_annotations:
              summary: "bad on node7: The PCIe path is too slow for the port"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain pcie_bandwidth_limited`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/pcie_bandwidth_limited
      - alertname: FabricPcieErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: pcie_errors, subject: bad}
            exp_annotations:
              summary: "bad on node7: PCIe errors are rising on the adapter's path"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain pcie_errors`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/pcie_errors
      - alertname: FabricGpuDirectBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: gpu_direct_blocked, subject: bad}
            exp_annotations:
              summary: "bad on node7: Traffic between a GPU and its adapter takes a detour through the processor"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain gpu_direct_blocked`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/gpu_direct_blocked
      - alertname: FabricGpuLinkDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: gpu_link_degraded, subject: bad}
            exp_annotations:
              summary: "bad on node7: A GPU's PCIe link uses fewer lanes than it should"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain gpu_link_degraded`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/gpu_link_degraded
      - alertname: FabricIpoibLinkDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: ipoib_link_down, subject: bad}
            exp_annotations:
              summary: "bad on node7: An IPoIB interface is missing or has no carrier although its port is active"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain ipoib_link_down`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/ipoib_link_down
      - alertname: FabricIpoibModeMismatch
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: ipoib_mode_mismatch, subject: bad}
            exp_annotations:
              summary: "bad on node7: An IPoIB interface is not in the expected mode"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain ipoib_mode_mismatch`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/ipoib_mode_mismatch
      - alertname: FabricIpoibMtuMismatch
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: ipoib_mtu_mismatch, subject: bad}
            exp_annotations:
              summary: "bad on node7: An IPoIB interface has a smaller MTU than expected"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain ipoib_mtu_mismatch`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/ipoib_mtu_mismatch
      - alertname: FabricNfsRdmaUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfs_rdma_unavailable, subject: bad}
            exp_annotations:
              summary: "bad on node7: NFS over RDMA is configured, but its kernel module cannot work"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_rdma_unavailable`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_rdma_unavailable
      - alertname: FabricNfsRdmaFallback
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfs_rdma_fallback, subject: bad}
            exp_annotations:
              summary: "bad on node7: A mount that asked for RDMA runs on TCP"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_rdma_fallback`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_rdma_fallback
      - alertname: FabricNfsMountMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfs_mount_missing, subject: bad}
            exp_annotations:
              summary: "bad on node7: A mount that asks for RDMA is not mounted"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_mount_missing`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_mount_missing
      - alertname: FabricNfsTransportStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfs_transport_stalled, subject: bad}
            exp_annotations:
              summary: "bad on node7: A mount cannot reach its server"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_transport_stalled`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_transport_stalled
      - alertname: FabricNfsServerUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfs_server_unreachable, subject: bad}
            exp_annotations:
              summary: "bad on node7: A mount's server does not answer over RDMA"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_server_unreachable`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_server_unreachable
      - alertname: FabricNfsRdmaErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: nfs_rdma_errors, subject: bad}
            exp_annotations:
              summary: "bad on node7: An RDMA mount keeps reconnecting, or gets bad replies"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_rdma_errors`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_rdma_errors
      - alertname: FabricNfsStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfs_stale, subject: bad}
            exp_annotations:
              summary: "bad on node7: A mount looks stale, because all its operations fail"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_stale`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_stale
      - alertname: FabricNfsSlow
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: nfs_slow, subject: bad}
            exp_annotations:
              summary: "bad on node7: A mount's small operations are slow"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfs_slow`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfs_slow
      - alertname: FabricNfsdRdmaListenerMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nfsd_rdma_listener_missing, subject: bad}
            exp_annotations:
              summary: "bad on node7: The NFS server is not listening for RDMA"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nfsd_rdma_listener_missing`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nfsd_rdma_listener_missing
      - alertname: FabricNvmeRdmaFallback
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: nvme_rdma_fallback, subject: bad}
            exp_annotations:
              summary: "bad on node7: NVMe storage has lost its RDMA paths"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain nvme_rdma_fallback`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/nvme_rdma_fallback
      - alertname: FabricRoceGidMismatch
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: roce_gid_mismatch, subject: bad}
            exp_annotations:
              summary: "bad on node7: A RoCE port lacks the GID, index or version that is expected"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain roce_gid_mismatch`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/roce_gid_mismatch
      - alertname: FabricRoceMtuLow
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: roce_mtu_low, subject: bad}
            exp_annotations:
              summary: "bad on node7: The RDMA MTU is below the expected one"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain roce_mtu_low`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/roce_mtu_low
      - alertname: FabricRocePauseStorm
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: roce_pause_storm, subject: bad}
            exp_annotations:
              summary: "bad on node7: A RoCE link is paused much of the time, or lacks the expected PFC"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain roce_pause_storm`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/roce_pause_storm
      - alertname: FabricRdmaBypassed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: rdma_bypassed, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port that should carry RDMA carries only ordinary network traffic"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain rdma_bypassed`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/rdma_bypassed
      - alertname: FabricArpFlux
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: arp_flux, subject: bad}
            exp_annotations:
              summary: "bad on node7: RDMA interfaces share a subnet, and the wrong one or none answers ARP"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain arp_flux`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/arp_flux
      - alertname: FabricVerbsUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: verbs_unavailable, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port is active, but programs cannot open its device"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain verbs_unavailable`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/verbs_unavailable
      - alertname: FabricMemlockLow
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: memlock_low, subject: bad}
            exp_annotations:
              summary: "bad on node7: The limit on locked memory is too low for RDMA"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain memlock_low`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/memlock_low
      - alertname: FabricPkeyMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: pkey_missing, subject: bad}
            exp_annotations:
              summary: "bad on node7: An InfiniBand port is not a member of a partition that it needs"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain pkey_missing`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/pkey_missing
      - alertname: FabricVirtualFunctionDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: virtual_function_down, subject: bad}
            exp_annotations:
              summary: "bad on node7: An InfiniBand virtual function that is in use is down, although its card's port is active"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain virtual_function_down`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/virtual_function_down
      - alertname: FabricCephRdmaConfig
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: ceph_rdma_config, subject: bad}
            exp_annotations:
              summary: "bad on node7: Ceph is configured to use an RDMA device, port or GID that is not available"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain ceph_rdma_config`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/ceph_rdma_config
      - alertname: FabricSubnetManager
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: subnet_manager, subject: bad, incident: Subnet manager}
            exp_annotations:
              summary: "bad on node7: The subnet has no master subnet manager, more than one, or a new one"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_manager`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_manager
      - alertname: FabricSubnetLinkDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: subnet_link_down, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: A link or node of the subnet is gone, or a link is stuck in INIT"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_link_down`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_link_down
      - alertname: FabricSubnetLinkDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: subnet_link_degraded, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: A link of the subnet is narrower or slower than it should be"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_link_degraded`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_link_degraded
      - alertname: FabricSubnetPortErrors
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: subnet_port_errors, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: A link of the subnet has errors"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_port_errors`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_port_errors
      - alertname: FabricSubnetCabling
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: subnet_cabling, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: A cable of the subnet is not where it belongs"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_cabling`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_cabling
      - alertname: FabricSubnetCongested
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: subnet_congested, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: A switch port keeps waiting to send"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_congested`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_congested
      - alertname: FabricSwitchFan
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: switch_fan, subject: bad, incident: Switch bad}
            exp_annotations:
              summary: "bad on node7: A fan of a switch is too slow or too fast"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain switch_fan`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/switch_fan
      - alertname: FabricSwitchPower
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: switch_power, subject: bad, incident: Switch bad}
            exp_annotations:
              summary: "bad on node7: A power supply of a switch delivers no power"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain switch_power`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/switch_power
      - alertname: FabricSwitchTemperature
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: switch_temperature, subject: bad, incident: Switch bad}
            exp_annotations:
              summary: "bad on node7: A switch is near or past its own temperature limit"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain switch_temperature`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/switch_temperature
      - alertname: FabricSwitchFirmware
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: switch_firmware, subject: bad, incident: Switch bad}
            exp_annotations:
              summary: "bad on node7: A switch's firmware is not the expected one, or differs from that of identical switches"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain switch_firmware`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/switch_firmware
      - alertname: FabricSwitchRebooted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: switch_rebooted, subject: bad, incident: Switch bad}
            exp_annotations:
              summary: "bad on node7: A switch has rebooted"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain switch_rebooted`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/switch_rebooted
      - alertname: FabricSubnetLinkSignal
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: subnet_link_signal, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: Errors that FEC could not correct keep rising on a link"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_link_signal`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_link_signal
      - alertname: FabricSubnetCableOutOfRange
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: subnet_cable_out_of_range, subject: bad, incident: Link bad}
            exp_annotations:
              summary: "bad on node7: A switch transceiver's temperature or light level is outside its limits"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain subnet_cable_out_of_range`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/subnet_cable_out_of_range
      - alertname: FabricProbePortIsolated
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: probe_port_isolated, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port reaches hardly any of its peers over RDMA"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain probe_port_isolated`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/probe_port_isolated
      - alertname: FabricProbePeerUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: probe_peer_unreachable, subject: bad}
            exp_annotations:
              summary: "bad on node7: A port cannot reach some of its peers over RDMA"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain probe_peer_unreachable`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/probe_peer_unreachable
      - alertname: FabricProbeMtuBlackhole
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, scope: host, instance: "node7:19849", host: node7, check: probe_mtu_blackhole, subject: bad}
            exp_annotations:
              summary: "bad on node7: Small packets reach a port's peers, but full-sized ones are lost"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain probe_mtu_blackhole`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/probe_mtu_blackhole
      - alertname: FabricProbeLoss
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: probe_loss, subject: bad}
            exp_annotations:
              summary: "bad on node7: Probe packets between a port and its peers are being lost"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain probe_loss`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/probe_loss
      - alertname: FabricProbeLatency
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: probe_latency, subject: bad}
            exp_annotations:
              summary: "bad on node7: Round trips to a port's peers take much longer than before"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain probe_latency`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/probe_latency
      - alertname: FabricConfigIneffective
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, scope: host, instance: "node7:19849", host: node7, check: config_ineffective, subject: bad}
            exp_annotations:
              summary: "bad on node7: A setting of fabricwatch has no effect, or looks like a mistake"
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain config_ineffective`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/config_ineffective
