# Alerts about the analyzer itself. Send them to your pager: the analyzer may be
# unable to pass them on. They expect its scrape job to be named "analyzer".
groups:
  - name: analyzer
    rules:
      - alert: AnalyzerDown
        expr: absent(up{job="analyzer"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No analyzer can be scraped, so alerts may not be analysed.

      - alert: AnalyzerSheddingAlerts
        expr: sum(rate(analyzer_webhook_requests_total{code="503"}[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The analyzer answers webhooks with 503. Its database is down, or its backlog is over MAX_PENDING.

      # Alertmanager tries a refused request again only once in each group_interval.
      - alert: AnalyzerRefusingWebhooks
        expr: sum by (code) (increase(analyzer_webhook_requests_total{code=~"400|401|413"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The analyzer keeps answering webhooks with {{ $labels.code }}. Its log names the sender and the cause.

      - alert: AnalyzerBacklog
        expr: max(analyzer_jobs_pending) > 100
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} incidents wait for an analysis. Raise WORKERS, or find what slows them."

      - alert: AnalyzerDeadLetters
        expr: sum by (channel) (increase(analyzer_notifications_dead_total[30m])) > 0
        labels:
          severity: critical
        annotations:
          summary: Notifications to {{ $labels.channel }} ran out of retries. Send them again from the dashboard.

      # An open breaker is half-open (2) during each probe, and is still not closed.
      - alert: AnalyzerBreakerOpen
        expr: max by (name) (breakwater_breaker_state{job="analyzer"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The breaker {{ $labels.name }} is not closed, so alerts get no new analysis from a model.

      - alert: AnalyzerSubsystemUnhealthy
        expr: max by (subsystem) (breakwater_degradation_level{job="analyzer"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subsystem }} is not healthy. The analyzer's dashboard gives the reason."

      - alert: AnalyzerOverBudget
        expr: sum(increase(analyzer_llm_over_budget_total[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: DAILY_TOKEN_BUDGET is spent, so the rules analyst answers in place of a model.
