# For `promtool test rules`. Each case names every alert that fires, so it also shows that the others do not.
rule_files: [rules.yaml]
tests:
  - name: ordinary trouble fires nothing
    interval: 1m
    input_series:
      - &up {series: 'up{job="plimsoll",instance="a"}', values: 1x60}
      - {series: 'up{job="plimsoll",instance="b"}', values: 0x60}
      - {series: 'plimsoll_requests_total', values: 0+100x60}
      - {series: 'plimsoll_requests_without_limit_total', values: 0+5x60}
      - {series: 'plimsoll_checkpoints_total', values: 0+5x60}
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="2xx"}', values: 0+70x60}
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="4xx"}', values: 0+25x60}
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="5xx"}', values: 0+5x60}
      - {series: 'plimsoll_upstream_errors_total{upstream="openai"}', values: 0+1x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="false",le="0.25"}', values: 0+98x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="false",le="1"}', values: 0+100x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="false",le="+Inf"}', values: 0+100x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="true",le="1"}', values: 0x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="true",le="+Inf"}', values: 0+20x60}
      - {series: 'plimsoll_attempt_duration_seconds_count{outcome="success"}', values: 0+9x60}
      - {series: 'plimsoll_attempt_duration_seconds_count{outcome="failure"}', values: 0+1x60}
      - {series: 'plimsoll_provider_errors_total{kind="overflow",outcome="retried"}', values: 0+2x60}
      - {series: 'plimsoll_refusals_total{reason="rate_limited"}', values: 0+9x60}
      - {series: 'plimsoll_breaker_transitions_total{to="open"}', values: 0x35 1x4 2x4 3x4}
      - {series: 'plimsoll_breaker_transitions_total{to="closed"}', values: 0+1x60}
      - {series: 'plimsoll_attempt_duration_seconds_count{outcome="deferred"}', values: 0+9x60}
      - {series: 'plimsoll_refused_rewrites_total', values: 0x60}
      - {series: 'plimsoll_store_up', values: 1x48 0 0}
      - {series: 'plimsoll_store_outages_total', values: 0x48 1 1}
      - {series: 'plimsoll_buffer_waiters', values: 0x47 3 3 3}
      - {series: 'plimsoll_config_reload_failing', values: 0x47 1 1 1}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: a few failures on a quiet day fire nothing
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_requests_total', values: 0x12 2x20}
      - {series: 'plimsoll_checkpoints_total', values: 0x12 2x20}
      - {series: 'plimsoll_attempt_duration_seconds_count{outcome="failure"}', values: 0x12 2x20}
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="5xx"}', values: 0+1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: every replica is down
    interval: 1m
    input_series:
      - {series: 'up{job="plimsoll",instance="a"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="PlimsollDown"}', value: 1}]

  - name: no replica is found
    interval: 1m
    input_series:
      - {series: 'up{job="another"}', values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="PlimsollDown"}', value: 1}]

  - name: an upstream cannot be reached
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_upstream_errors_total{upstream="openai",fault="connect"}', values: 0+5x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="PlimsollUpstreamUnreachable"}', value: 1}]

  - name: a provider fails a fifth of requests
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="2xx"}', values: 0+80x60}
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="5xx"}', values: 0+10x60}
      - {series: 'plimsoll_upstream_responses_total{upstream="openai",status="429"}', values: 0+10x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="PlimsollUpstreamFailing"}', value: 1}]

  - name: a tenth of requests are slow
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="false",le="0.25"}', values: 0+90x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="false",le="1"}', values: 0+100x60}
      - {series: 'plimsoll_added_latency_seconds_bucket{instance="a",waited="false",le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="PlimsollSlow"}', value: 1}]

  - name: requests keep waiting for the buffer
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_buffer_waiters', values: 2x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollBufferFull"}', value: 1}]

  - name: a bad configuration stays
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_config_reload_failing', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollConfigRefused"}', value: 1}]

  - name: the store stays down
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_store_up', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="PlimsollStoreDown"}', value: 1}]

  - name: the store is lost every minute
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_store_up', values: 1x60}
      - {series: 'plimsoll_store_outages_total', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollStoreFlapping"}', value: 1}]

  - name: a breaker opens every minute
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_breaker_transitions_total{to="open"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollBreakersOpening"}', value: 1}]

  - name: half of the summaries fail
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_attempt_duration_seconds_count{outcome="success"}', values: 0+1x60}
      - {series: 'plimsoll_attempt_duration_seconds_count{outcome="failure"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="PlimsollSummariesFailing"}', value: 1}]

  - name: one rewrite is refused, and the alert ends an hour later
    interval: 1m
    input_series:
      - {series: 'up{job="plimsoll",instance="a"}', values: 1x80}
      - {series: 'plimsoll_refused_rewrites_total', values: 0x5 1x75}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollRewritesRefused"}', value: 1}]
      - expr: *firing
        eval_time: 70m
        exp_samples: []

  - name: overflows are returned to clients
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_provider_errors_total{kind="overflow",outcome="returned"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollOverflowsReachClients"}', value: 1}]

  - name: a fifth of requests have no limit
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_requests_total', values: 0+100x60}
      - {series: 'plimsoll_requests_without_limit_total', values: 0+20x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples: [{labels: '{alertname="PlimsollLimitUnknown"}', value: 1}]

  - name: half of the requests make a checkpoint
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_requests_total', values: 0+100x60}
      - {series: 'plimsoll_checkpoints_total', values: 0+50x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="PlimsollCompactingTooOften"}', value: 1}]

  - name: turns keep being ended
    interval: 1m
    input_series:
      - *up
      - {series: 'plimsoll_refusals_total{reason="turn_limit"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="PlimsollTurnsStopped"}', value: 1}]
