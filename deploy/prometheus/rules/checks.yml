# Generated from the checks: run `FABRICWATCH_UPDATE=1 cargo test generated`.
#
# The daemon has already debounced each fault, so an alert fires at once. Only one whose cause may be confirmed much
# later than itself has a `for`. docs/alerts.md says how the delays add up.
groups:
  - name: fabricwatch.cables
    interval: 15s
    rules:
      # The cables between switches and hosts, as a sweeper last saw them with a link. `subject` is the switch's end and
      # `adapter` the host's, each as 0xGUID/PORT. Like the daemon, this calls "MF0;leaf1:MQM8700/U1" leaf1, and takes
      # the GUID for a name that several switches have.
      - record: switch:fabric_subnet_switch:name
        expr: |
          group by (job, instance, guid, switch) (label_replace(
            label_join(fabric_subnet_link_info{peer_kind="adapter"}, "switch", "", "name"),
          "switch", "$1", "name", "[^;]*;([^:]+):.*"))
      - record: adapter:fabric_subnet_cable:info
        expr: |
          group by (job, instance, guid, switch, subject, adapter) (label_join(label_join(
            fabric_subnet_link_info{peer_kind="adapter"} * on (job, instance, guid) group_left (switch) (
              switch:fabric_subnet_switch:name{switch!=""}
                and on (job, instance, switch) count by (job, instance, switch) (switch:fabric_subnet_switch:name) == 1
              or on (job, instance, guid) label_join(switch:fabric_subnet_switch:name, "switch", "", "guid")
            ),
          "subject", "/", "guid", "port"), "adapter", "/", "peer_guid", "peer_port"))
          or on (job, instance, subject) adapter:fabric_subnet_cable:info unless on (adapter) label_join(
            fabric_subnet_link_info{peer_kind="adapter"}, "adapter", "/", "peer_guid", "peer_port")

  # The order of the rules matters: each sees what those above it have just recorded, and its own last result.
  - name: fabricwatch.checks
    interval: 5s
    rules:
      # Each target's `host`: its own label of that name, or else the name that its daemon gives or last gave, or else
      # its address. After a restart of Prometheus an old series lingers beside a new one, hence each `topk`.
      - record: instance:fabric_host:name
        expr: |
          topk by (job, instance) (1, label_replace(label_join(
            timestamp(fabric_host_info)
            or on (job, instance) instance:fabric_host:name and on (job, instance) up
            or on (job, instance) up{job=~".*fabricwatch.*"},
          "host", " ", "host", "hostname", "instance"), "host", "$1", "host", " *([^ ]+?)(:[0-9]+)?( .*)?"))
      # A host's maintenance lasts while its daemon is off, until the time that it announced.
      - record: instance:fabric_maintenance:until
        expr: |
          fabric_maintenance_until_timestamp_seconds
          or instance:fabric_maintenance:until > time() unless on (job, instance) up == 1

      # Warnings and critical findings, with their actual and expected values where they have them.
      - record: subject:fabric_check_status:gap
        expr: |
          fabric_check_mismatch_info * ignoring (actual, expected, source) group_left () (0 < fabric_check_status < 3)
          or ignoring (actual, expected, source) (0 < fabric_check_status < 3)
      # The same with their cause. An effect whose cause has just cleared is recovering, and is left out.
      # A failed scrape is no sign of health, so the faults that have been sent by then stay active. A younger one, such as a
      # port that goes down with its host, ends within Alertmanager's group_wait.
      - record: subject:fabric_check_status:fault
        expr: |
          subject:fabric_check_status:gap * ignoring (actual, expected, source, cause, cause_subject) group_left (cause, cause_subject) (
            fabric_check_explained and on (job, instance, cause, cause_subject)
              label_join(label_join(subject:fabric_check_status:gap, "cause", "", "check"), "cause_subject", "", "subject")
          )
          or subject:fabric_check_status:gap unless ignoring (actual, expected, source, cause, cause_subject) fabric_check_explained
          or subject:fabric_check_status:fault and on (job, instance) up == 0
            and on (job, instance, check, subject) ALERTS{alertstate="firing", scope="host"} offset 35s

      # Each port that is at fault or under maintenance, with the name that the subnet knows it by.
      - record: subject:fabric_port:adapter
        expr: |
          group by (job, instance, subject, adapter) (label_replace(label_join(
            group by (job, instance, device, subject) (
              subject:fabric_check_status:fault{subject=~"[^/]+/[0-9]+"} or fabric_check_maintenance{subject=~"[^/]+/[0-9]+"}
            ) * on (job, instance, device) group_left (guid) group by (job, instance, device, guid) (fabric_device_info{guid!=""}),
          "adapter", " ", "guid", "subject"), "adapter", "0x$1$2$3$4/$5", "adapter", "(....):(....):(....):(....) .*/(.*)"))

      # A host and the subnet's sweeper see the same cable. These three rules leave the page to the host.
      - record: subject:fabric_check_status:host_cable
        expr: |
          (subject:fabric_check_status:fault{check=~"port_down|port_rate_degraded"} == 2)
          * on (job, instance, subject) group_left (adapter) subject:fabric_port:adapter
      - record: subject:fabric_check_status:subnet_cable
        expr: |
          group by (job, instance, subject, adapter) (
            adapter:fabric_subnet_cable:info and on (job, instance, subject) subject:fabric_check_status:fault
          )
      # The sweeper sees a repair up to a sweep later than the host.
      - record: subject:fabric_check_status:reported_by_host
        expr: subject:fabric_check_status:subnet_cable and on (adapter) last_over_time(subject:fabric_check_status:host_cable[5m])

      # The ports under maintenance. They stay so while their card is out or their host is off.
      - record: adapter:fabric_maintenance:active
        expr: |
          subject:fabric_port:adapter and on (job, instance, subject) fabric_check_maintenance
          or adapter:fabric_maintenance:active and on (job, instance) (instance:fabric_maintenance:until or fabric_maintenance_subject)
            unless on (job, instance, subject) fabric_check_status{check="port_down"}
      # The switches under maintenance, whether they were named or given by GUID.
      - record: switch:fabric_maintenance:active
        expr: |
          group by (switch) (
            label_join(fabric_maintenance_subject, "switch", "", "subject")
            or adapter:fabric_subnet_cable:info and on (guid) label_join(fabric_maintenance_subject, "guid", "", "subject")
          )

      # A fault's text and its switch, both kept while it is active. All clients of a dead server share an `incident`.
      - record: subject:fabric_fault:words
        expr: |
          topk by (job, instance, check, subject) (1,
            label_replace(timestamp(fabric_fault_info{lies_in="server"}), "incident", "NFS server $1", "server", "(.+)")
            or on (job, instance, check, subject) timestamp(fabric_fault_info)
            or on (job, instance, check, subject)
              subject:fabric_fault:words and on (job, instance, check, subject) subject:fabric_check_status:fault
          )
      - record: subject:fabric_fault:switch
        expr: |
          topk by (job, instance, check, subject) (1, group by (job, instance, check, subject, switch) (
            subject:fabric_fault:switch and on (job, instance, check, subject) subject:fabric_check_status:fault
            or on (job, instance, check, subject) subject:fabric_fault:words{switch!=""}
            or on (job, instance, check, subject) subject:fabric_check_status:fault * on (job, instance, subject) group_left (switch) (
              subject:fabric_port:adapter * on (adapter) group_left (switch) topk by (adapter) (1, adapter:fabric_subnet_cable:info)
            )
          ))
      # A daemon of version 0.1.0 exports no text.
      - record: subject:fabric_fault:described
        expr: |
          subject:fabric_check_status:fault
            + on (job, instance, check, subject) group_left (host, server, lies_in, incident, summary, remedy) 0 * subject:fabric_fault:words
          or on (job, instance, check, subject)
            subject:fabric_check_status:fault + on (job, instance) group_left (host) 0 * instance:fabric_host:name
          or on (job, instance, check, subject) subject:fabric_check_status:fault
      # The faults that no maintenance covers: their own, their host's, their switch's, or that of the host on their cable.
      - record: subject:fabric_fault:unplanned
        expr: |
          (
            subject:fabric_fault:described + on (job, instance, check, subject) group_left (switch) 0 * subject:fabric_fault:switch
            or on (job, instance, check, subject) subject:fabric_fault:described
          )
          unless on (job, instance, check, subject) fabric_check_maintenance
          unless on (job, instance) instance:fabric_maintenance:until
          unless on (switch) switch:fabric_maintenance:active
          unless on (job, instance, subject) (
            subject:fabric_check_status:subnet_cable and on (adapter) last_over_time(adapter:fabric_maintenance:active[2m])
          )
      # An effect alerts only while a cause on its host does, which inhibits it. So it pages neither before nor after that.
      - record: subject:fabric_fault:alerting
        expr: |
          subject:fabric_fault:unplanned{cause=""}
          or subject:fabric_fault:unplanned and on (job, instance) (
            subject:fabric_fault:unplanned{cause=""} and on (job, instance, check, subject) ALERTS{alertstate="firing", scope="host"}
          )

      # Ports that were healthy within the last five minutes, on three hosts or more of one switch. Those whose switch is
      # not known count as on the same one. Each stays in the set until it is back.
      - record: subject:fabric_port_down:recent
        expr: |
          subject:fabric_fault:alerting{check="port_down", cause=""} == 2
          and on (job, instance, subject) min_over_time(fabric_check_status{check="port_down"}[5m]) == 0
      - record: subject:fabric_port_down:together
        expr: |
          subject:fabric_port_down:recent and on (job, fabric, switch)
            count by (job, fabric, switch) (group by (job, fabric, switch, instance) (subject:fabric_port_down:recent)) >= 3
          or subject:fabric_fault:alerting{check="port_down", cause=""} == 2
            and on (job, instance, subject) subject:fabric_port_down:together
      # The hosts and the sweeper both see a switch fail. Only the first to report it pages.
      - alert: FabricManyLinksDown
        expr: subject:fabric_port_down:together unless on (switch) ALERTS{alertname="FabricSubnetLinkDown", incident=~"Switch .+"}
        labels:
          severity: critical
          scope: fleet
          incident: "{{ with $labels.switch }}Switch {{ . }}{{ else }}Ports of several hosts{{ with $labels.fabric }} in {{ . }}{{ end }}{{ end }}"
          # Blanked once the annotations have used them, so that it stays the same alert when they change.
          summary: ""
          remedy: ""
          actual: ""
          expected: ""
          source: ""
        annotations:
          summary: >-
            {{ $labels.subject }} on {{ or $labels.host $labels.instance }} went down at the same time as ports on other hosts
            {{- with $labels.summary }}: {{ . }}{{ end }}
          description: &shared >-
            {{ with $labels.switch }}Check the switch {{ . }} and its power first.
            {{- else }}First check what these hosts have in common, such as a switch or its power.{{ end }}
            Then run `fabricwatch check` on a host that stays down.
          remedy: *shared
          runbook_url: &runbook >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/{{ $labels.check }}

      # The same for ports that keep their link and reach nobody, as when a switch stops forwarding.
      - record: subject:fabric_port_isolated:recent
        expr: |
          subject:fabric_fault:alerting{check="probe_port_isolated", cause=""} == 2
          and on (job, instance, subject) min_over_time(fabric_check_status{check="probe_port_isolated"}[5m]) == 0
      - record: subject:fabric_port_isolated:together
        expr: |
          subject:fabric_port_isolated:recent and on (job, fabric)
            count by (job, fabric) (group by (job, fabric, instance) (subject:fabric_port_isolated:recent)) >= 3
          or subject:fabric_fault:alerting{check="probe_port_isolated", cause=""} == 2
            and on (job, instance, subject) subject:fabric_port_isolated:together
      - alert: FabricManyPortsIsolated
        expr: subject:fabric_port_isolated:together
        labels:
          severity: critical
          scope: fleet
          incident: "Several hosts cut off{{ with $labels.fabric }} in {{ . }}{{ end }}"
          summary: ""
          remedy: ""
          actual: ""
          expected: ""
          source: ""
        annotations:
          summary: >-
            {{ $labels.subject }} on {{ or $labels.host $labels.instance }} stopped reaching its peers at the same time as ports on other hosts
          description: &isolated >-
            Their links are up. First check what these hosts have in common, such as a switch, its uplinks or a change
            to its configuration. Then run `fabricwatch check` on a host that stays cut off.
          remedy: *isolated
          runbook_url: *runbook

      - alert: FabricDeviceMissing
        expr: subject:fabric_fault:alerting{check="device_missing"}
        labels: {severity: &severity "{{ if eq $value 2.0 }}critical{{ else }}warning{{ end }}", scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An adapter is gone, or has no RDMA device` }}"
          description: &description "{{ with $labels.cause }}Caused by {{ . }} on {{ $labels.cause_subject }}. {{ end }}{{ with $labels.actual }}Actual: {{ . }}. Expected: {{ $labels.expected }} (source: {{ $labels.source }}). {{ end }}{{ with $labels.remedy }}{{ . }}{{ else }}Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain {{ $labels.check }}`.{{ end }}"
          remedy: &remedy "{{ $labels.remedy }}"
          runbook_url: *runbook

      - alert: FabricDeviceFault
        expr: subject:fabric_fault:alerting{check="device_fault"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `The driver reports a firmware, thermal, cable, PCIe or transmit fault` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortDown
        expr: subject:fabric_fault:alerting{check="port_down"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port that should have a link has none` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortNoSubnetManager
        expr: subject:fabric_fault:alerting{check="port_no_subnet_manager"}
        for: 15s
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Subnet manager{{ with $labels.fabric }} of {{ . }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An InfiniBand link is up, but no subnet manager has activated it` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortRateDegraded
        expr: subject:fabric_fault:alerting{check="port_rate_degraded"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port is slower than it should be` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortFlapping
        expr: subject:fabric_fault:alerting{check="port_flapping"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A link keeps going down and coming back` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortErrorRate
        expr: subject:fabric_fault:alerting{check="port_error_rate"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A link is corrupting data` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortSignalDegraded
        expr: subject:fabric_fault:alerting{check="port_signal_degraded"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A link has more bit errors than FEC can repair, or nearly so` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortCounterSaturated
        expr: subject:fabric_fault:alerting{check="port_counter_saturated"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An error counter is full, so new errors no longer show` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPortCongested
        expr: subject:fabric_fault:alerting{check="port_congested"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port keeps waiting to send, or drops outgoing packets` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricRdmaTransportErrors
        expr: subject:fabric_fault:alerting{check="rdma_transport_errors"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `RDMA packets are being lost and sent again` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricFirmwareMismatch
        expr: subject:fabric_fault:alerting{check="firmware_mismatch"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Firmware or driver is not the expected one, or differs between identical boards` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricBondMemberDown
        expr: subject:fabric_fault:alerting{check="bond_member_down"}
        for: 15s
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A RoCE or IPoIB bond runs with a member down or slow` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricTransceiverOutOfRange
        expr: subject:fabric_fault:alerting{check="transceiver_out_of_range"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A transceiver's temperature or light level is outside its limits` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPcieLinkDowntrained
        expr: subject:fabric_fault:alerting{check="pcie_link_downtrained"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A PCIe link runs slower or narrower than it can` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPcieBandwidthLimited
        expr: subject:fabric_fault:alerting{check="pcie_bandwidth_limited"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `The PCIe path is too slow for the port` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPcieErrors
        expr: subject:fabric_fault:alerting{check="pcie_errors"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `PCIe errors are rising on the adapter's path` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricGpuDirectBlocked
        expr: subject:fabric_fault:alerting{check="gpu_direct_blocked"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Traffic between a GPU and its adapter takes a detour through the processor` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricGpuLinkDegraded
        expr: subject:fabric_fault:alerting{check="gpu_link_degraded"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A GPU's PCIe link uses fewer lanes than it should` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricIpoibLinkDown
        expr: subject:fabric_fault:alerting{check="ipoib_link_down"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An IPoIB interface is missing or has no carrier although its port is active` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricIpoibModeMismatch
        expr: subject:fabric_fault:alerting{check="ipoib_mode_mismatch"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An IPoIB interface is not in the expected mode` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricIpoibMtuMismatch
        expr: subject:fabric_fault:alerting{check="ipoib_mtu_mismatch"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An IPoIB interface has a smaller MTU than expected` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsRdmaUnavailable
        expr: subject:fabric_fault:alerting{check="nfs_rdma_unavailable"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `NFS over RDMA is configured, but its kernel module cannot work` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsRdmaFallback
        expr: subject:fabric_fault:alerting{check="nfs_rdma_fallback"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A mount that asked for RDMA runs on TCP` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsMountMissing
        expr: subject:fabric_fault:alerting{check="nfs_mount_missing"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A mount that asks for RDMA is not mounted` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsTransportStalled
        expr: subject:fabric_fault:alerting{check="nfs_transport_stalled"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A mount cannot reach its server` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsServerUnreachable
        expr: subject:fabric_fault:alerting{check="nfs_server_unreachable"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A mount's server does not answer over RDMA` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsRdmaErrors
        expr: subject:fabric_fault:alerting{check="nfs_rdma_errors"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An RDMA mount keeps reconnecting, or gets bad replies` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsStale
        expr: subject:fabric_fault:alerting{check="nfs_stale"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A mount looks stale, because all its operations fail` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsSlow
        expr: subject:fabric_fault:alerting{check="nfs_slow"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A mount's small operations are slow` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNfsdRdmaListenerMissing
        expr: subject:fabric_fault:alerting{check="nfsd_rdma_listener_missing"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `The NFS server is not listening for RDMA` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricNvmeRdmaFallback
        expr: subject:fabric_fault:alerting{check="nvme_rdma_fallback"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `NVMe storage has lost its RDMA paths` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricRoceGidMismatch
        expr: subject:fabric_fault:alerting{check="roce_gid_mismatch"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A RoCE port lacks the GID, index or version that is expected` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricRoceMtuLow
        expr: subject:fabric_fault:alerting{check="roce_mtu_low"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `The RDMA MTU is below the expected one` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricRocePauseStorm
        expr: subject:fabric_fault:alerting{check="roce_pause_storm"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A RoCE link is paused much of the time, or lacks the expected PFC` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricRdmaBypassed
        expr: subject:fabric_fault:alerting{check="rdma_bypassed"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port that should carry RDMA carries only ordinary network traffic` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricArpFlux
        expr: subject:fabric_fault:alerting{check="arp_flux"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `RDMA interfaces share a subnet, and the wrong one or none answers ARP` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricVerbsUnavailable
        expr: subject:fabric_fault:alerting{check="verbs_unavailable"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port is active, but programs cannot open its device` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricMemlockLow
        expr: subject:fabric_fault:alerting{check="memlock_low"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `The limit on locked memory is too low for RDMA` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricPkeyMissing
        expr: subject:fabric_fault:alerting{check="pkey_missing"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An InfiniBand port is not a member of a partition that it needs` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricVirtualFunctionDown
        expr: subject:fabric_fault:alerting{check="virtual_function_down"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `An InfiniBand virtual function that is in use is down, although its card's port is active` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricCephRdmaConfig
        expr: subject:fabric_fault:alerting{check="ceph_rdma_config"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Ceph is configured to use an RDMA device, port or GID that is not available` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetManager
        expr: subject:fabric_fault:alerting{check="subnet_manager"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Subnet manager{{ with $labels.fabric }} of {{ . }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `The subnet has no master subnet manager, more than one, or a new one` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetLinkDown
        expr: subject:fabric_fault:alerting{check="subnet_link_down"} unless on (job, instance, subject) subject:fabric_check_status:reported_by_host unless (subject:fabric_fault:alerting{check="subnet_link_down", actual="gone"} and on (switch) last_over_time(ALERTS{alertname="FabricManyLinksDown", switch!=""}[5m]))
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A link or node of the subnet is gone, or a link is stuck in INIT` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetLinkDegraded
        expr: subject:fabric_fault:alerting{check="subnet_link_degraded"} unless on (job, instance, subject) subject:fabric_check_status:reported_by_host
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A link of the subnet is narrower or slower than it should be` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetPortErrors
        expr: subject:fabric_fault:alerting{check="subnet_port_errors"}
        for: 60s
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A link of the subnet has errors` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetCabling
        expr: subject:fabric_fault:alerting{check="subnet_cabling"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A cable of the subnet is not where it belongs` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetCongested
        expr: subject:fabric_fault:alerting{check="subnet_congested"}
        for: 60s
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A switch port keeps waiting to send` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSwitchFan
        expr: subject:fabric_fault:alerting{check="switch_fan"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Switch {{ or $labels.switch $labels.subject }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A fan of a switch is too slow or too fast` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSwitchPower
        expr: subject:fabric_fault:alerting{check="switch_power"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Switch {{ or $labels.switch $labels.subject }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A power supply of a switch delivers no power` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSwitchTemperature
        expr: subject:fabric_fault:alerting{check="switch_temperature"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Switch {{ or $labels.switch $labels.subject }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A switch is near or past its own temperature limit` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSwitchFirmware
        expr: subject:fabric_fault:alerting{check="switch_firmware"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Switch {{ or $labels.switch $labels.subject }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A switch's firmware is not the expected one, or differs from that of identical switches` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSwitchRebooted
        expr: subject:fabric_fault:alerting{check="switch_rebooted"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "Switch {{ or $labels.switch $labels.subject }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A switch has rebooted` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetLinkSignal
        expr: subject:fabric_fault:alerting{check="subnet_link_signal"}
        for: 60s
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Errors that FEC could not correct keep rising on a link` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricSubnetCableOutOfRange
        expr: subject:fabric_fault:alerting{check="subnet_cable_out_of_range"}
        for: 60s
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: "", incident: "{{ if eq $labels.actual \"gone\" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A switch transceiver's temperature or light level is outside its limits` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricProbePortIsolated
        expr: subject:fabric_fault:alerting{check="probe_port_isolated"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port reaches hardly any of its peers over RDMA` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricProbePeerUnreachable
        expr: subject:fabric_fault:alerting{check="probe_peer_unreachable"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A port cannot reach some of its peers over RDMA` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricProbeMtuBlackhole
        expr: subject:fabric_fault:alerting{check="probe_mtu_blackhole"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Small packets reach a port's peers, but full-sized ones are lost` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricProbeLoss
        expr: subject:fabric_fault:alerting{check="probe_loss"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Probe packets between a port and its peers are being lost` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricProbeLatency
        expr: subject:fabric_fault:alerting{check="probe_latency"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `Round trips to a port's peers take much longer than before` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook

      - alert: FabricConfigIneffective
        expr: subject:fabric_fault:alerting{check="config_ineffective"}
        labels: {severity: *severity, scope: host, summary: "", remedy: "", actual: "", expected: "", source: ""}
        annotations:
          summary: "{{ $labels.subject }} on {{ or $labels.host $labels.instance }}: {{ or $labels.summary `A setting of fabricwatch has no effect, or looks like a mistake` }}"
          description: *description
          remedy: *remedy
          runbook_url: *runbook
