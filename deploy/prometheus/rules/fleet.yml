# What only the fleet can see: a host that has always been wrong looks right to itself.
#
# Peers share a job and the optional target label `fabric`. They also share a role, which is taken from the
# device's or interface's name, so that a host's storage port is not held against its compute ports.
# Something is odd when four fifths of its peers differ from it, which takes at least five.
groups:
  - name: fabricwatch.fleet
    rules:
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
        for: 15m
        labels: {severity: warning, scope: fleet, check: port_rate_degraded}
        annotations:
          summary: "{{ $labels.device }}/{{ $labels.port }} on {{ $labels.instance }} runs at {{ humanize $value }}b/s, slower than its peers"
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/port_rate_degraded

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
        for: 15m
        labels: {severity: warning, scope: fleet, check: pcie_link_downtrained}
        annotations:
          summary: "The PCIe path of {{ $labels.device }} on {{ $labels.instance }} carries {{ humanize $value }}b/s, less than its peers'"
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/pcie_link_downtrained

      # Each trait in one shape: a subject, the `peers` that it is compared with, and its `actual` value.
      - record: subject:fabric_trait:info
        labels: {trait: firmware}
        expr: |
          group by (job, fabric, instance, subject, peers, actual) (label_join(label_join(label_join(
            fabric_device_info{kind="physical", board!="", firmware!=""},
          "subject", "", "device"), "peers", "", "board"), "actual", "", "firmware"))
      # The MTU follows the IPoIB mode, so a wrong mode is reported once.
      - record: subject:fabric_trait:info
        labels: {trait: mtu}
        expr: |
          count_values by (job, fabric, instance, subject, peers) ("actual", label_join(label_join(
            (fabric_interface_mtu_bytes and fabric_interface_up == 1)
              * on (job, instance, interface) group_left (mode) fabric_ipoib_info
            or on (job, instance, interface) (fabric_interface_mtu_bytes and fabric_interface_up == 1),
          "subject", "", "interface"), "peers", " ", "interface", "mode"))
      - record: subject:fabric_trait:info
        labels: {trait: ipoib_mode}
        expr: |
          group by (job, fabric, instance, subject, peers, actual) (label_join(label_join(label_join(
            fabric_ipoib_info{mode!=""} and on (job, instance, interface) fabric_interface_up == 1,
          "subject", "", "interface"), "peers", "", "interface"), "actual", "", "mode"))
      - record: subject:fabric_trait:info
        labels: {trait: subnet_manager}
        expr: |
          count_values by (job, fabric, instance, subject, peers) ("actual", label_join(label_join(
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
        expr: subject:fabric_trait:odd{trait="firmware"}
        for: 1h
        labels: {severity: warning, scope: fleet, check: firmware_mismatch}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has firmware {{ $labels.actual }}; its peers have {{ $labels.usual }}"
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/firmware_mismatch

      - alert: FabricOddMtu
        expr: subject:fabric_trait:odd{trait="mtu"}
        for: 15m
        labels: {severity: warning, scope: fleet, check: ipoib_mtu_mismatch}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has MTU {{ $labels.actual }}; its peers have {{ $labels.usual }}"
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/ipoib_mtu_mismatch

      - alert: FabricOddIpoibMode
        expr: subject:fabric_trait:odd{trait="ipoib_mode"}
        for: 15m
        labels: {severity: warning, scope: fleet, check: ipoib_mode_mismatch}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has the IPoIB mode {{ $labels.actual }}; its peers have {{ $labels.usual }}"
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/ipoib_mode_mismatch

      - alert: FabricOddSubnetManager
        expr: subject:fabric_trait:odd{trait="subnet_manager"}
        for: 15m
        labels: {severity: warning, scope: fleet, check: subnet_manager}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} has its subnet manager at LID {{ $labels.actual }}; its peers have {{ $labels.usual }}"
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/subnet_manager

      # No majority at all. Separate subnets look the same, so this needs the `fabric` label to say that it is one.
      - alert: FabricSubnetManagerSplit
        expr: |
          count by (job, fabric, peers) (
            group by (job, fabric, peers, actual) (subject:fabric_trait:info{trait="subnet_manager", fabric!=""})
          ) > 1
          unless on (job, fabric, peers) peers:fabric_trait:usual{trait="subnet_manager"}
        for: 15m
        labels: {severity: warning, scope: fleet, check: subnet_manager}
        annotations:
          summary: "The ports {{ $labels.peers }} of {{ $labels.fabric }} name {{ $value }} different subnet managers"
          description: The subnet may have split in two. Run `sminfo` on a host of each part, and `fabricwatch explain subnet_manager`.

      # Ports that were well five minutes ago, on three hosts or more. Each stays in the set until it is back.
      - record: subject:fabric_port_down:recent
        expr: fabric_check_status{check="port_down"} == 2 and fabric_check_status{check="port_down"} offset 5m == 0
      - record: subject:fabric_port_down:together
        expr: |
          subject:fabric_port_down:recent
            and on (job, fabric) count by (job, fabric) (group by (job, fabric, instance) (subject:fabric_port_down:recent)) >= 3
          or subject:fabric_port_down:together and fabric_check_status{check="port_down"} == 2
      # Sooner than FabricPortDown, which it inhibits.
      - alert: FabricManyLinksDown
        expr: subject:fabric_port_down:together
        for: 30s
        labels: {severity: critical, scope: fleet}
        annotations:
          summary: "{{ $labels.subject }} on {{ $labels.instance }} went down together with ports of other hosts"
          description: Look first for what they share, such as a switch or its power.
          runbook_url: http://{{ reReplaceAll "^([^:]*)$" "$1:19849" $labels.instance }}/runbooks/port_down
