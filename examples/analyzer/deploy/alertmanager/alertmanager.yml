# The analyzer runs beside the pager, never in its path. Merge the two routes and
# the analyzer's receiver into your own configuration.
route:
  receiver: pager
  routes:
    # Keep this one first. It takes a copy of each alert, and lets the alert go on.
    - receiver: analyzer
      continue: true
      group_by: [alertname, cluster, namespace]
      group_wait: 30s
      group_interval: 1m

    # Your own routes go here.

    # Keep this one last. An alert that has matched any route, as every alert now
    # has, no longer falls back on the receiver at the top.
    - receiver: pager

receivers:
  - name: pager # Your own default receiver.
  - name: analyzer
    webhook_configs:
      - url: http://analyzer.analyzer.svc:8080/webhook
        send_resolved: true
        http_config:
          authorization:
            credentials_file: /etc/alertmanager/secrets/analyzer/webhook-secret
