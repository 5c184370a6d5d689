# fabricwatch is down, is stuck or cannot read something, so a fault could go unnoticed. A host under maintenance raises none of these.
# The recorded series are in checks.yml.
groups:
  - name: fabricwatch.daemon
    rules:
      - alert: FabricwatchDown
        expr: |
          up{job=~".*fabricwatch.*"} == 0
          unless on (job, instance) instance:fabric_maintenance:until
        for: 5m
        labels:
          severity: warning
          scope: daemon
          host: &host >-
            {{ with printf "instance:fabric_host:name{job=%q, instance=%q}" $labels.job $labels.instance | query }}{{ . | first | label "host" }}
            {{- else }}{{ or $labels.host (reReplaceAll ":[0-9]+$" "" $labels.instance) }}{{ end }}
        annotations:
          summary: "fabricwatch on {{ $labels.instance }} does not answer"
          description: Faults on this host are not being reported. If the host is up, run `systemctl status fabricwatch` on it.

      - alert: FabricwatchAbsent
        expr: absent(up{job=~".*fabricwatch.*"})
        for: 10m
        labels: {severity: warning, scope: daemon}
        annotations:
          summary: Prometheus has no fabricwatch target
          description: No fabric fault can raise an alert. Check service discovery, and that the name of the scrape job contains "fabricwatch".

      # Asks whether the time moves, not how old it is, so that a wrong clock on the host raises nothing.
      - alert: FabricwatchStuck
        expr: |
          changes(fabric_last_poll_timestamp_seconds[5m]) == 0 and fabric_poll_interval_seconds < 120
          unless on (job, instance) instance:fabric_maintenance:until
        for: 2m
        labels: {severity: warning, scope: daemon, host: *host}
        annotations:
          summary: "fabricwatch on {{ $labels.instance }} has stopped polling"
          description: Its findings are out of date. Read `journalctl -u fabricwatch` on the host, then run `systemctl restart fabricwatch`.

      - alert: FabricwatchBlind
        expr: |
          fabric_collector_success == 0
          unless on (job, instance) instance:fabric_maintenance:until
          unless on (job, instance, target) label_join(fabric_check_maintenance, "target", "", "subject")
        for: 5m
        labels: {severity: warning, scope: daemon, host: *host}
        annotations:
          summary: "fabricwatch on {{ $labels.instance }} cannot read {{ $labels.collector }}{{ with $labels.target }} of {{ . }}{{ end }}"
          description: Run `fabricwatch check` on the host to see why. If a read hangs, the adapter's firmware has often stopped responding.

      - alert: FabricwatchCheckUnknown
        expr: |
          fabric_check_status == 3
          unless on (job, instance) instance:fabric_maintenance:until
          unless on (job, instance, check, subject) fabric_check_maintenance
        for: 15m
        labels: {severity: warning, scope: daemon, host: *host}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} cannot be checked for {{ $labels.check }}"
          description: A fault there could go unnoticed. Run `fabricwatch check` on the host to see why.

      # A host that once had an adapter raises FabricDeviceMissing instead.
      - alert: FabricwatchNothingToWatch
        expr: |
          fabric_devices == 0 and fabric_status == 3
          unless on (job, instance) instance:fabric_maintenance:until
        for: 15m
        labels: {severity: warning, scope: daemon, host: *host}
        annotations:
          summary: "fabricwatch on {{ $labels.instance }} finds no RDMA device"
          description: Check that the adapter's driver is loaded, and that no device filter hides it. In a container, also check --path.rootfs.

      - alert: FabricwatchConfigRefused
        expr: |
          fabric_config_ok == 0
          unless on (job, instance) instance:fabric_maintenance:until
        for: 5m
        labels: {severity: warning, scope: daemon, host: *host}
        annotations:
          summary: "fabricwatch on {{ $labels.instance }} refused its new configuration"
          description: It still uses the old configuration, but a restart would fail. Run `fabricwatch config check` on the host to see the mistake.

      - alert: FabricwatchStateNotSaved
        expr: |
          fabric_state_ok == 0
          unless on (job, instance) instance:fabric_maintenance:until
        for: 15m
        labels: {severity: warning, scope: daemon, host: *host}
        annotations:
          summary: "fabricwatch on {{ $labels.instance }} has lost its baseline, or cannot write its state file"
          description: Without its baseline it cannot notice that a link has become slower. Run `fabricwatch check` on the host, and look for a full or read-only disk.
