# promtool test rules alerts_test.yml
# In each test the job "good" comes near to the rule and must stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a replica that stops answering is down, and other programs are not ours to report
    interval: 1m
    input_series:
      - {series: 'up{job="bad", instance="a"}', values: 1 1 0x10}
      - {series: 'foldline_store_up{job="bad", instance="a"}', values: 1 1 stale}
      - {series: 'up{job="good", instance="b"}', values: 1 1 0 1x10}
      - {series: 'foldline_store_up{job="good", instance="b"}', values: 1x12}
      - {series: 'up{job="other", instance="c"}', values: 0x12}
    alert_rule_test:
      - {alertname: FoldlineDown, eval_time: 3m}
      - {alertname: FoldlineAbsent, eval_time: 12m}
      - alertname: FoldlineDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: bad, instance: a}
            exp_annotations:
              summary: a does not answer, so its agents cannot reach their model.

  - name: the last replica vanishes
    interval: 1m
    input_series:
      - {series: 'foldline_store_up{job="bad"}', values: 1 1 stale}
    alert_rule_test:
      - {alertname: FoldlineAbsent, eval_time: 5m}
      - alertname: FoldlineAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No foldline is being scraped.}

  - name: a store that keeps failing is reported, and a hiccup is not
    interval: 30s
    input_series:
      - {series: 'foldline_store_failures_total{job="bad"}', values: 0+3x20}
      - {series: 'foldline_store_failures_total{job="good"}', values: 0x16 9x4}
    alert_rule_test:
      - alertname: FoldlineStoreFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations:
              summary: The store is failing. Requests go through, but may lose their prompt cache.

  - name: one budget error is enough, and a restart is none
    interval: 1m
    input_series:
      - {series: 'foldline_budget_errors_total{job="bad"}', values: 0 0 1x20}
      - {series: 'foldline_budget_errors_total{job="good"}', values: 4 4 0x20}
    alert_rule_test:
      - {alertname: FoldlineBudgetErrors, eval_time: 20m}
      - alertname: FoldlineBudgetErrors
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations:
              summary: A request did not fit even when folded. The log names what fills the window.

  - name: only a fault counts as not folding
    interval: 1m
    input_series:
      - {series: 'foldline_passed_through_total{job="bad", reason="internal_error"}', values: 0+1x10}
      - {series: 'foldline_passed_through_total{job="good", reason="other_route"}', values: 0+9x10}
    alert_rule_test:
      - alertname: FoldlineNotFolding
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad, reason: internal_error}
            exp_annotations: {summary: Requests go through unfolded (internal_error).}

  - name: server errors count as a share of all requests
    interval: 1m
    input_series:
      - {series: 'foldline_requests_total{job="bad", status="5xx"}', values: 0+10x15}
      - {series: 'foldline_requests_total{job="bad", status="2xx"}', values: 0+90x15}
      - {series: 'foldline_requests_total{job="good", status="5xx"}', values: 0+10x15}
      - {series: 'foldline_requests_total{job="good", status="2xx"}', values: 0+900x15}
    alert_rule_test:
      - alertname: FoldlineRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: bad}
            exp_annotations:
              summary: Over 5% of requests end in a server error. Check the endpoint first.

  - name: slowness is judged by the slowest turn in a hundred
    interval: 1m
    input_series:
      - {series: 'foldline_added_seconds_bucket{job="bad", le="0.25"}', values: 0+950x20}
      - {series: 'foldline_added_seconds_bucket{job="bad", le="0.5"}', values: 0+1000x20}
      - {series: 'foldline_added_seconds_bucket{job="bad", le="+Inf"}', values: 0+1000x20}
      - {series: 'foldline_added_seconds_bucket{job="good", le="0.25"}', values: 0+995x20}
      - {series: 'foldline_added_seconds_bucket{job="good", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - alertname: FoldlineSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations:
              summary: One turn in a hundred waits over 250 ms in foldline. Check the store and the CPU.

  - name: a few missed recalls prove nothing
    interval: 5m
    input_series:
      - {series: 'foldline_recalls_total{job="bad"}', values: 0+10x12}
      - {series: 'foldline_recall_misses_total{job="bad"}', values: 0+8x12}
      - {series: 'foldline_recalls_total{job="good"}', values: 0+1x12}
      - {series: 'foldline_recall_misses_total{job="good"}', values: 0+1x12}
    alert_rule_test:
      - alertname: FoldlineRecallsMissing
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations: {summary: Most recalls miss. The model may be making references up.}

  - name: a loss counts if it is real money, and not in shadow mode
    interval: 5m
    input_series:
      - {series: 'foldline_cost_dollars_total{job="bad", mode="live", bill="with"}', values: 0+3x36}
      - {series: 'foldline_cost_dollars_total{job="bad", mode="live", bill="without"}', values: 0+2x36}
      - {series: 'foldline_cost_dollars_total{job="good", mode="live", bill="with"}', values: 0+0.02x36}
      - {series: 'foldline_cost_dollars_total{job="good", mode="live", bill="without"}', values: 0+0.01x36}
      - {series: 'foldline_cost_dollars_total{job="good", mode="shadow", bill="with"}', values: 0+3x36}
    alert_rule_test:
      - alertname: FoldlineLosingMoney
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: info, job: bad}
            exp_annotations:
              summary: Folding adds over 10% to the bill. See which causes the checkpoints have.
