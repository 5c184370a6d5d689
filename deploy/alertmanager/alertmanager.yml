# Routes for fabricwatch's alerts: critical pages, warning files a ticket, and one fault is one message.
# Replace the two receivers with your own. See docs/alerts.md.
route:
  receiver: ticket
  # Hosts that fail in the same way at the same time share a message.
  group_by: [alertname, job, fabric]
  # Time for a cause to arrive before its effect is sent. Keep it no multiple of the evaluation interval: a cause
  # and its effect resolve a moment apart, and a group that is flushed in between would page for the effect.
  group_wait: 37s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: page
      repeat_interval: 4h

receivers:
  - name: page
    webhook_configs:
      - url: http://localhost:5001/page
  - name: ticket
    webhook_configs:
      - url: http://localhost:5001/ticket

inhibit_rules:
  # The daemon gives the label `cause` to a fault that another explains, such as a mount behind a dead port.
  # It never lets a warning explain what is critical.
  - source_matchers: [scope="host", cause=""]
    target_matchers: [scope="host", cause!=""]
    equal: [instance]

  # A switch that fails is one page, which lists the ports. A port that fails later still pages by itself.
  - source_matchers: [alertname="FabricManyLinksDown"]
    target_matchers: [alertname="FabricPortDown"]
    equal: [instance, subject]

  # A host that reports a fault itself need not also be told that it differs from its peers.
  - source_matchers: [scope="host"]
    target_matchers: [scope="fleet", severity="warning"]
    equal: [instance, check]

  # The last known faults of a host that is down keep firing, but are not repeated.
  - source_matchers: [alertname="FabricwatchDown"]
    target_matchers: [scope="host"]
    equal: [instance]

  # A collector that fails is why its checks cannot tell.
  - source_matchers: [alertname="FabricwatchBlind"]
    target_matchers: [alertname="FabricwatchCheckUnknown"]
    equal: [instance]
