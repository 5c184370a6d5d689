# Routes for fabricwatch's alerts: critical pages, warning files a ticket, and one outage is one incident.
# Replace the two receivers with your own. docs/alerts.md says how to merge this into an existing file.
templates:
  - fabricwatch.tmpl

route:
  receiver: ticket
  routes:
    - matchers: [alertname=~"Fabric.+"]
      receiver: ticket
      # For the alerts about the daemon and the fleet. Faults are grouped below.
      group_by: [alertname, job, fabric]
      # Gives a fault's cause time to arrive, and Prometheus time to scrape all hosts on a switch.
      # Keep it just above 30s, and not a multiple of 5s. The rules run every 5s, and a cause resolves a moment
      # before its effect. A group that is sent in that moment would page for the effect.
      group_wait: 32s
      group_interval: 5m
      repeat_interval: 24h
      routes:
        # A switch, an NFS server or the subnet manager, however many hosts see it.
        - matchers: [incident!=""]
          group_by: [incident]
          routes:
            - {matchers: [severity="critical"], receiver: page, repeat_interval: 4h}
        # One host's own faults. The short group_interval sends a second fault as quickly as the first.
        - matchers: [scope="host"]
          group_by: [host, instance]
          routes:
            - {matchers: [severity="critical"], receiver: page, repeat_interval: 4h, group_interval: 35s}

receivers:
  - name: page
    webhook_configs:
      - url: http://localhost:5001/page
    # slack_configs:
    #   - api_url: https://hooks.slack.com/services/YOURS
    #     send_resolved: true
    #     title: '{{ template "fabricwatch.slack.title" . }}'
    #     text: '{{ template "fabricwatch.slack.text" . }}'
    # email_configs:
    #   - to: on-call@example.org
    #     from: alertmanager@example.org
    #     smarthost: mail.example.org:587
    #     send_resolved: true
    #     headers: {Subject: '{{ template "fabricwatch.title" . }}'}
    #     text: '{{ template "fabricwatch.mail.text" . }}'
    #     html: '{{ template "fabricwatch.mail.html" . }}'
  - name: ticket
    webhook_configs:
      - url: http://localhost:5001/ticket

inhibit_rules:
  # The daemon gives the label `cause` to a fault that another fault causes, such as a mount behind a dead port.
  # It never names a warning as the cause of a critical fault.
  - source_matchers: [alertname=~"Fabric.+", scope="host", cause=""]
    target_matchers: [alertname=~"Fabric.+", scope="host", cause!=""]
    equal: [instance]

  # A switch that fails is one page, which lists the ports. A port that fails later still pages by itself.
  - source_matchers: [alertname="FabricManyLinksDown"]
    target_matchers: [alertname="FabricPortDown"]
    equal: [instance, subject]
  - source_matchers: [alertname="FabricManyPortsIsolated"]
    target_matchers: [alertname="FabricProbePortIsolated"]
    equal: [instance, subject]

  # The same when the host that sweeps the subnet reports the switch first.
  - source_matchers: [alertname="FabricSubnetLinkDown", incident=~"Switch .+"]
    target_matchers: [alertname=~"FabricPortDown|FabricPortNoSubnetManager", switch!=""]
    equal: [switch]

  # A host that reports a fault itself need not also be told that it differs from its peers.
  - source_matchers: [alertname=~"Fabric.+", scope="host"]
    target_matchers: [alertname=~"Fabric.+", scope="fleet", severity="warning"]
    equal: [instance, check]

  # The last known faults of a host that is down keep firing, but are not repeated.
  - source_matchers: [alertname="FabricwatchDown"]
    target_matchers: [alertname=~"Fabric.+", scope="host"]
    equal: [instance]

  # When a collector fails, its checks are unknown. One alert is enough.
  - source_matchers: [alertname="FabricwatchBlind"]
    target_matchers: [alertname="FabricwatchCheckUnknown"]
    equal: [instance]
