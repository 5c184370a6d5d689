# The mesh of the hosts a to e.
rule_files: [../rules/checks.yml, ../rules/fleet.yml, ../rules/probes.yml]
group_eval_order: [fabricwatch.checks, fabricwatch.fleet, fabricwatch.probes]
tests:
  - name: the watchers of a dead host name it once
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1 1 0x20}
      - {series: 'fabric_probe_info{job="fabricwatch", instance="a", device="d", port="1", address="192.0.2.1"}', values: 1 1 stale}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="c", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="d", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="e", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1x21}
    alert_rule_test:
      - {alertname: FabricPeerSilent, eval_time: 6m, exp_alerts: []}
      - alertname: FabricPeerSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: probe_peer_unreachable, job: fabricwatch, host: a, peer: a-ib, peer_address: 192.0.2.1}
            exp_annotations:
              summary: a-ib does not answer RDMA probes from 3 ports
              description: >-
                That host reports no fault itself, so it may be switched off, or Prometheus may not reach it either. Check its power and its cable,
                and run `fabricwatch ping 192.0.2.1` on another host. If it was retired, remove it from `[probe] peers`.

  - name: a peer that Prometheus never scraped goes by its listed name
    interval: 1m
    input_series:
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="c", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="d", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
    alert_rule_test:
      - alertname: FabricPeerSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: probe_peer_unreachable, job: fabricwatch, host: a-ib, peer: a-ib, peer_address: 192.0.2.1}
            exp_annotations:
              summary: a-ib does not answer RDMA probes from 3 ports
              description: >-
                That host reports no fault itself, so it may be switched off, or Prometheus may not reach it either. Check its power and its cable,
                and run `fabricwatch ping 192.0.2.1` on another host. If it was retired, remove it from `[probe] peers`.

  - name: a dead host under maintenance is quiet until that ends
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1 1 0x20}
      - {series: 'fabric_probe_info{job="fabricwatch", instance="a", device="d", port="1", address="192.0.2.1"}', values: 1 1 stale}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="c", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="d", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_maintenance_until_timestamp_seconds{job="fabricwatch", instance="a"}', values: 720 720 stale}
    alert_rule_test:
      - {alertname: FabricPeerSilent, eval_time: 12m, exp_alerts: []}
      - alertname: FabricPeerSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, scope: fleet, check: probe_peer_unreachable, job: fabricwatch, host: a, peer: a-ib, peer_address: 192.0.2.1}
            exp_annotations:
              summary: a-ib does not answer RDMA probes from 3 ports
              description: >-
                That host reports no fault itself, so it may be switched off, or Prometheus may not reach it either. Check its power and its cable,
                and run `fabricwatch ping 192.0.2.1` on another host. If it was retired, remove it from `[probe] peers`.

  - name: one bad path, or half of them, is not a dead peer
    interval: 1m
    input_series:
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 0x10}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="c", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 0x10}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="d", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1x10}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="e", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1x10}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="c-ib", peer_address="192.0.2.3"}', values: 0x10}
    alert_rule_test:
      - {alertname: FabricPeerSilent, eval_time: 10m, exp_alerts: []}

  - name: a host that says that it is cut off is the one page
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1x20}
      - {series: 'fabric_probe_info{job="fabricwatch", instance="a", device="d", port="1", address="192.0.2.1"}', values: 1x20}
      - {series: 'fabric_check_status{job="fabricwatch", instance="a", check="probe_port_isolated", subject="d/1"}', values: 0 0 2x18}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="c", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="d", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1 1 0x20}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="a", device="d", port="1", peer="b-ib", peer_address="192.0.2.2"}', values: 1 1 0x18}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="a", device="d", port="1", peer="c-ib", peer_address="192.0.2.3"}', values: 1 1 0x18}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="a", device="d", port="1", peer="d-ib", peer_address="192.0.2.4"}', values: 1 1 0x18}
    alert_rule_test:
      - {alertname: FabricPeerSilent, eval_time: 10m, exp_alerts: []}
      - {alertname: FabricManyPortsIsolated, eval_time: 3m, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS)
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FabricProbePortIsolated", instance="a"}', value: 1}

  - name: two hosts that are cut off do not blame a third
    interval: 1m
    input_series:
      - {series: 'fabric_probe_info{job="fabricwatch", instance="b", device="d", port="1", address="192.0.2.2"}', values: 1x10}
      - {series: 'fabric_check_status{job="fabricwatch", instance="b", check="probe_port_isolated", subject="d/1"}', values: 0 0 2x8}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="b", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 0x10}
      - {series: 'fabric_probe_info{job="fabricwatch", instance="c", device="d", port="1", address="192.0.2.3"}', values: 1x10}
      - {series: 'fabric_check_status{job="fabricwatch", instance="c", check="probe_port_isolated", subject="d/1"}', values: 0 0 2x8}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="c", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 0x10}
      - {series: 'fabric_probe_up{job="fabricwatch", instance="d", device="d", port="1", peer="a-ib", peer_address="192.0.2.1"}', values: 1x10}
    alert_rule_test:
      - {alertname: FabricPeerSilent, eval_time: 10m, exp_alerts: []}
      - {alertname: FabricManyPortsIsolated, eval_time: 3m, exp_alerts: []}

  - name: three hosts cut off at once are one incident, and a later one is not part of it
    interval: 1m
    input_series:
      - {series: 'fabric_check_status{job="fabricwatch", instance="a", check="probe_port_isolated", subject="d/1"}', values: 0 0 2x18}
      - {series: 'fabric_check_status{job="fabricwatch", instance="b", check="probe_port_isolated", subject="d/1"}', values: 0 0 2x18}
      - {series: 'fabric_check_status{job="fabricwatch", instance="c", check="probe_port_isolated", subject="d/1"}', values: 0 0 2x18}
      - {series: 'fabric_check_status{job="fabricwatch", instance="d", check="probe_port_isolated", subject="d/1"}', values: 0x14 2x5}
    alert_rule_test:
      - alertname: FabricManyPortsIsolated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, scope: fleet, check: probe_port_isolated, job: fabricwatch, instance: a, subject: d/1, incident: Several hosts cut off}
            exp_annotations:
              summary: d/1 on a stopped reaching its peers at the same time as ports on other hosts
              description: &advice >-
                Their links are up. First check what these hosts have in common, such as a switch, its uplinks or a change
                to its configuration. Then run `fabricwatch check` on a host that stays cut off.
              remedy: *advice
              runbook_url: http://a:19849/runbooks/probe_port_isolated
          - exp_labels: {severity: critical, scope: fleet, check: probe_port_isolated, job: fabricwatch, instance: b, subject: d/1, incident: Several hosts cut off}
            exp_annotations:
              summary: d/1 on b stopped reaching its peers at the same time as ports on other hosts
              description: *advice
              remedy: *advice
              runbook_url: http://b:19849/runbooks/probe_port_isolated
          - exp_labels: {severity: critical, scope: fleet, check: probe_port_isolated, job: fabricwatch, instance: c, subject: d/1, incident: Several hosts cut off}
            exp_annotations:
              summary: d/1 on c stopped reaching its peers at the same time as ports on other hosts
              description: *advice
              remedy: *advice
              runbook_url: http://c:19849/runbooks/probe_port_isolated
