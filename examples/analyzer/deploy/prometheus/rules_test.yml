rule_files: [rules.yml]
tests:
  - name: a healthy analyzer, with passing troubles, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="analyzer", instance="a"}', values: 1x30}
      - {series: 'up{job="analyzer", instance="b"}', values: 0x30}
      - {series: 'analyzer_webhook_requests_total{code="202"}', values: 0+9x30}
      - {series: 'analyzer_webhook_requests_total{code="401"}', values: 0x5 1x25}
      - {series: 'analyzer_webhook_requests_total{code="503"}', values: 0x5 9x25}
      - {series: analyzer_jobs_pending, values: 500x10 0x20}
      - {series: analyzer_llm_over_budget_total, values: 4x30}
      - {series: 'analyzer_notifications_dead_total{channel="ntfy"}', values: 3x30}
      - {series: 'breakwater_breaker_state{job="analyzer", name="llm"}', values: 1x10 0x20}
      - {series: 'breakwater_breaker_state{job="other", name="llm"}', values: 1x30}
      - {series: 'breakwater_degradation_level{job="analyzer", subsystem="redis"}', values: 1x10 0x20}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: each lasting trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="analyzer", instance="a"}', values: 0x30}
      - {series: 'analyzer_webhook_requests_total{code="401"}', values: 0x4 1x4 2x4 3x4 4x4 5x5}
      - {series: 'analyzer_webhook_requests_total{code="503"}', values: 0+1x30}
      - {series: analyzer_jobs_pending, values: 500x30}
      - {series: analyzer_llm_over_budget_total, values: 0x20 1x10}
      - {series: 'analyzer_notifications_dead_total{channel="ntfy"}', values: 0x20 1x10}
      - {series: 'breakwater_breaker_state{job="analyzer", name="llm"}', values: 1x20 2 1x9}
      - {series: 'breakwater_degradation_level{job="analyzer", subsystem="redis"}', values: 1x20 2 4x9}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AnalyzerDown"}', value: 1}
          - {labels: '{alertname="AnalyzerSheddingAlerts"}', value: 1}
          - {labels: '{alertname="AnalyzerRefusingWebhooks"}', value: 1}
          - {labels: '{alertname="AnalyzerBacklog"}', value: 1}
          - {labels: '{alertname="AnalyzerDeadLetters"}', value: 1}
          - {labels: '{alertname="AnalyzerBreakerOpen"}', value: 1}
          - {labels: '{alertname="AnalyzerSubsystemUnhealthy"}', value: 1}
          - {labels: '{alertname="AnalyzerOverBudget"}', value: 1}
    alert_rule_test:
      - alertname: AnalyzerDeadLetters
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, channel: ntfy}
            exp_annotations:
              summary: Notifications to ntfy ran out of retries. Send them again from the dashboard.
