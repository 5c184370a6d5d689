# A host that is dead, or cut off from Prometheus too, cannot report itself. The ports that probe it can.
# The recorded series that this reads are in checks.yml and fleet.yml.
groups:
  - name: fabricwatch.probes
    rules:
      # Whose port each address is. It stays known while the host is off.
      - record: subject:fabric_probe:address
        expr: |
          group by (job, fabric, instance, subject, peer_address) (
            label_join(label_join(fabric_probe_info, "subject", "/", "device", "port"), "peer_address", "", "address")
          )
          or on (job, fabric, peer_address) subject:fabric_probe:address and on (job, instance) up

      # The ports whose silence is already explained, by their own host or by planned work.
      - record: subject:fabric_probe:explained
        expr: |
          subject:fabric_probe:address and on (job, instance, subject) (
            subject:fabric_check_status:fault{check=~"port_down|probe_port_isolated"}
            or subject:fabric_check:exempt{check=~"port_down|probe_port_isolated"}
          )
          or subject:fabric_probe:address and on (job, instance) (
            instance:fabric_maintenance:until or subject:fabric_check_status:fault{check="device_missing"}
          )

      # For each peer, the ports that probe it and those that get no answer. A port that is itself cut off is not counted.
      - record: peer:fabric_probe_witnesses:count
        expr: |
          count by (job, fabric, peer, peer_address) (
            label_join(fabric_probe_up, "subject", "/", "device", "port")
            unless on (job, instance, subject) subject:fabric_probe:explained
            unless on (job, instance) fabric_check_ignored{check="probe_peer_unreachable", subject=""}
          )
      - record: peer:fabric_probe_unanswered:count
        expr: |
          count by (job, fabric, peer, peer_address) (
            label_join(fabric_probe_up == 0, "subject", "/", "device", "port")
            unless on (job, instance, subject) subject:fabric_probe:explained
            unless on (job, instance) fabric_check_ignored{check="probe_peer_unreachable", subject=""}
          )

      # A warning, because a host that was switched off looks the same.
      - alert: FabricPeerSilent
        expr: |
          peer:fabric_probe_unanswered:count >= 2 and peer:fabric_probe_unanswered:count > peer:fabric_probe_witnesses:count / 2
          unless on (job, fabric, peer_address) subject:fabric_probe:explained
        for: 5m
        labels:
          severity: warning
          scope: fleet
          check: probe_peer_unreachable
          host: >-
            {{ with printf "instance:fabric_host:name and on (job, instance) subject:fabric_probe:address{job=%q, fabric=%q, peer_address=%q}" $labels.job $labels.fabric $labels.peer_address | query }}{{ . | first | label "host" }}
            {{- else }}{{ $labels.peer }}{{ end }}
        annotations:
          summary: "{{ $labels.peer }} does not answer RDMA probes from {{ $value }} ports"
          description: >-
            That host reports no fault itself, so it may be switched off, or Prometheus may not reach it either. Check its power and its cable,
            and run `fabricwatch ping {{ $labels.peer_address }}` on another host. If it was retired, remove it from `[probe] peers`.
