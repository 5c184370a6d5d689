# Compares hosts with each other. A host that has been wrong from the start cannot tell from its own baseline.
#
# Peers share a job and the optional target label `fabric`. They also share a role, which is taken from the
# device's or interface's name, so that a host's storage port is not compared with compute ports.
# A host is reported when 80 % of its peers share another value. This needs five hosts or more.
#
# What a daemon ignores or has under maintenance raises nothing here. FabricManyLinksDown is in checks.yml.
groups:
  - name: fabricwatch.fleet
    rules:
      # What is left out, by check and subject. A PCIe path's subject is an address, so this adds its device's name.
      - record: subject:fabric_check:exempt
        expr: |
          group by (job, instance, check, subject) (
            fabric_check_ignored{subject!=""} or fabric_check_maintenance
            or label_join(fabric_check_maintenance{check="pcie_link_downtrained"}, "subject", "", "device")
            or label_join(
              label_replace(label_join(fabric_device_info, "subject", "", "pci"), "check", "pcie_link_downtrained", "", "")
                and on (job, instance, check, subject) fabric_check_ignored,
            "subject", "", "device")
          )

      - record: port:fabric_port_rate_bytes_per_second:peer
        expr: |
          fabric_port_rate_bytes_per_second
          * on (job, instance, device, port) group_left (link_layer) fabric_port_info{kind=~"physical|bond"}
          * on (job, instance, device) group_left (board) fabric_device_info
      - alert: FabricPortSlowerThanPeers
        expr: |
          port:fabric_port_rate_bytes_per_second:peer * 8
          < on (job, fabric, board, link_layer, device, port) group_left ()
          (
            quantile by (job, fabric, board, link_layer, device, port) (0.2, port:fabric_port_rate_bytes_per_second:peer) * 8
            and count by (job, fabric, board, link_layer, device, port) (port:fabric_port_rate_bytes_per_second:peer) >= 5
          )
          unless on (job, instance, device, port) label_replace(label_replace(
            subject:fabric_check:exempt{check="port_rate_degraded"},
          "device", "$1", "subject", "(.*)/.*"), "port", "$1", "subject", ".*/(.*)")
          unless on (job, instance) (fabric_check_ignored{check="port_rate_degraded", subject=""} or instance:fabric_maintenance:until)
        for: 15m
        labels:
          severity: warning
          scope: fleet
          check: port_rate_degraded
          host: &host >-
            {{ with printf "instance:fabric_host:name{job=%q, instance=%q}" $labels.job $labels.instance | query }}{{ . | first | label "host" }}
            {{- else }}{{ or $labels.host (reReplaceAll ":[0-9]+$" "" $labels.instance) }}{{ end }}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.port }} on {{ $labels.instance }} runs at {{ humanize $value }}b/s, slower than on similar hosts"
          runbook_url: >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/port_rate_degraded

      - record: device:fabric_pcie_bandwidth_bytes_per_second:peer
        expr: fabric_pcie_bandwidth_bytes_per_second * on (job, instance, device) group_left (board) fabric_device_info
      - alert: FabricPcieSlowerThanPeers
        expr: |
          device:fabric_pcie_bandwidth_bytes_per_second:peer * 8
          < on (job, fabric, board, device) group_left ()
          (
            quantile by (job, fabric, board, device) (0.2, device:fabric_pcie_bandwidth_bytes_per_second:peer) * 8
            and count by (job, fabric, board, device) (device:fabric_pcie_bandwidth_bytes_per_second:peer) >= 5
          )
          unless on (job, instance, device) label_join(subject:fabric_check:exempt{check="pcie_link_downtrained"}, "device", "", "subject")
          unless on (job, instance) (fabric_check_ignored{check="pcie_link_downtrained", subject=""} or instance:fabric_maintenance:until)
        for: 15m
        labels: {severity: warning, scope: fleet, check: pcie_link_downtrained, host: *host}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has {{ humanize $value }}b/s of PCIe bandwidth, less than on similar hosts"
          runbook_url: >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/pcie_link_downtrained

      # Each trait in one shape: a subject, the `peers` that it is compared with, and its `actual` value.
      - record: subject:fabric_trait:info
        labels: {trait: firmware}
        expr: |
          group by (job, fabric, instance, runbooks, subject, peers, actual) (label_join(label_join(label_join(
            fabric_device_info{kind="physical", board!="", firmware!=""},
          "subject", "", "device"), "peers", "", "board"), "actual", "", "firmware"))
      # The MTU follows the IPoIB mode, so a wrong mode is reported once.
      - record: subject:fabric_trait:info
        labels: {trait: mtu}
        expr: |
          count_values by (job, fabric, instance, runbooks, subject, peers) ("actual", label_join(label_join(
            (fabric_interface_mtu_bytes and fabric_interface_up == 1)
              * on (job, instance, interface) group_left (mode) fabric_ipoib_info
            or on (job, instance, interface) (fabric_interface_mtu_bytes and fabric_interface_up == 1),
          "subject", "", "interface"), "peers", " ", "interface", "mode"))
      - record: subject:fabric_trait:info
        labels: {trait: ipoib_mode}
        expr: |
          group by (job, fabric, instance, runbooks, subject, peers, actual) (label_join(label_join(label_join(
            fabric_ipoib_info{mode!=""} and on (job, instance, interface) fabric_interface_up == 1,
          "subject", "", "interface"), "peers", "", "interface"), "actual", "", "mode"))
      - record: subject:fabric_trait:info
        labels: {trait: subnet_manager}
        expr: |
          count_values by (job, fabric, instance, runbooks, subject, peers) ("actual", label_join(label_join(
            (fabric_port_sm_lid and fabric_port_state == 4)
              * on (job, instance, device, port) group_left (subnet_prefix) fabric_port_info{kind="physical"},
          "subject", "/", "device", "port"), "peers", " ", "subject", "subnet_prefix"))

      - record: peers:fabric_trait:usual
        expr: |
          group by (job, fabric, trait, peers, usual) (label_join(
            count by (job, fabric, trait, peers, actual) (subject:fabric_trait:info)
              / ignoring (actual) group_left () count by (job, fabric, trait, peers) (subject:fabric_trait:info)
            >= 0.8,
          "usual", "", "actual"))
      - record: subject:fabric_trait:odd
        expr: |
          subject:fabric_trait:info * on (job, fabric, trait, peers) group_left (usual) peers:fabric_trait:usual
          unless on (job, fabric, trait, peers, actual) label_join(peers:fabric_trait:usual, "actual", "", "usual")

      - alert: FabricOddFirmware
        expr: |
          subject:fabric_trait:odd{trait="firmware"}
          unless on (job, instance, subject) subject:fabric_check:exempt{check="firmware_mismatch"}
          unless on (job, instance) (fabric_check_ignored{check="firmware_mismatch", subject=""} or instance:fabric_maintenance:until)
        for: 1h
        labels: {severity: warning, scope: fleet, check: firmware_mismatch, host: *host}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has firmware {{ $labels.actual }}; similar hosts have {{ $labels.usual }}"
          runbook_url: >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/firmware_mismatch

      - alert: FabricOddMtu
        expr: |
          subject:fabric_trait:odd{trait="mtu"}
          unless on (job, instance, subject) subject:fabric_check:exempt{check="ipoib_mtu_mismatch"}
          unless on (job, instance) (fabric_check_ignored{check="ipoib_mtu_mismatch", subject=""} or instance:fabric_maintenance:until)
        for: 15m
        labels: {severity: warning, scope: fleet, check: ipoib_mtu_mismatch, host: *host}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has MTU {{ $labels.actual }}; similar hosts have {{ $labels.usual }}"
          runbook_url: >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/ipoib_mtu_mismatch

      - alert: FabricOddIpoibMode
        expr: |
          subject:fabric_trait:odd{trait="ipoib_mode"}
          unless on (job, instance, subject) subject:fabric_check:exempt{check="ipoib_mode_mismatch"}
          unless on (job, instance) (fabric_check_ignored{check="ipoib_mode_mismatch", subject=""} or instance:fabric_maintenance:until)
        for: 15m
        labels: {severity: warning, scope: fleet, check: ipoib_mode_mismatch, host: *host}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has the IPoIB mode {{ $labels.actual }}; similar hosts have {{ $labels.usual }}"
          runbook_url: >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/ipoib_mode_mismatch

      - alert: FabricOddSubnetManager
        expr: |
          subject:fabric_trait:odd{trait="subnet_manager"}
          unless on (job, instance, subject) subject:fabric_check:exempt{check=~"subnet_manager|port_no_subnet_manager"}
          unless on (job, instance) (fabric_check_ignored{check=~"subnet_manager|port_no_subnet_manager", subject=""} or instance:fabric_maintenance:until)
        for: 15m
        labels: {severity: warning, scope: fleet, check: subnet_manager, host: *host}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has its subnet manager at LID {{ $labels.actual }}; similar hosts have {{ $labels.usual }}"
          runbook_url: >-
            {{ with or $labels.runbooks $externalLabels.runbooks }}{{ reReplaceAll "/+$" "" . }}
            {{- else }}http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks{{ end }}/subnet_manager

      # No majority at all. Separate subnets look the same, so this needs the `fabric` label to say that it is one.
      - alert: FabricSubnetManagerSplit
        expr: |
          count by (job, fabric, peers) (
            group by (job, fabric, peers, actual) (
              subject:fabric_trait:info{trait="subnet_manager", fabric!=""}
              unless on (job, instance, subject) subject:fabric_check:exempt{check="port_no_subnet_manager"}
              unless on (job, instance) (
                fabric_check_ignored{check=~"subnet_manager|port_no_subnet_manager", subject=""} or instance:fabric_maintenance:until
              )
            )
          ) > 1
          unless on (job, fabric, peers) peers:fabric_trait:usual{trait="subnet_manager"}
        for: 15m
        labels: {severity: warning, scope: fleet, check: subnet_manager}
        annotations:
          summary: "Hosts in fabric {{ $labels.fabric }} see {{ $value }} different subnet managers (port and subnet prefix {{ $labels.peers }})"
          description: The subnet may have split in two. Run `sminfo` on a host in each part, and read `fabricwatch explain subnet_manager`.
