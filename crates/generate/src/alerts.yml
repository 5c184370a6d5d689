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
