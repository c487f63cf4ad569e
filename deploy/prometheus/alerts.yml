# No rule names a job, so they work however foldline is scraped.
groups:
  - name: foldline
    rules:
      - alert: FoldlineDown
        expr: up == 0 and on (job, instance) count_over_time(foldline_store_up[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its agents cannot reach their model."

      - alert: FoldlineAbsent
        expr: absent(foldline_store_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No foldline is being scraped.

      - alert: FoldlineStoreFailing
        expr: >
          sum by (job) (rate(foldline_store_failures_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store is failing. Requests go through, but may lose their prompt cache.

      - alert: FoldlineBudgetErrors
        expr: sum by (job) (increase(foldline_budget_errors_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A request did not fit even when folded. The log names what fills the window.

      - alert: FoldlineNotFolding
        expr: >
          sum by (job, reason) (
            increase(foldline_passed_through_total{reason=~"internal_error|not_understood"}[10m])
          ) > 2
        labels: {severity: warning}
        annotations:
          summary: "Requests go through unfolded ({{ $labels.reason }})."

      - alert: FoldlineRequestsFailing
        expr: >
          sum by (job) (rate(foldline_requests_total{status="5xx"}[5m]))
            / sum by (job) (rate(foldline_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests end in a server error. Check the endpoint first.

      - alert: FoldlineSlow
        expr: >
          histogram_quantile(0.99, sum by (job, le) (rate(foldline_added_seconds_bucket[5m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One turn in a hundred waits over 250 ms in foldline. Check the store and the CPU.

      - alert: FoldlineRecallsMissing
        expr: >
          sum by (job) (increase(foldline_recall_misses_total[30m]))
            / (sum by (job) (increase(foldline_recalls_total[30m])) > 20) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most recalls miss. The model may be making references up.

      - alert: FoldlineLosingMoney
        expr: >
          sum by (job) (increase(foldline_cost_dollars_total{mode="live", bill="with"}[6h]))
            > 1 + 1.1 * sum by (job) (
              increase(foldline_cost_dollars_total{mode="live", bill="without"}[6h])
            )
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Folding adds over 10% to the bill. See which causes the checkpoints have.
