# Without the Prometheus operator, this gives a plain rule file: sed '1,/^spec:/d' alerts.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
spec:
  groups:
    - name: plimsoll-service
      rules:
        - alert: PlimsollDown
          expr: absent(up{job="plimsoll"} == 1)
          for: 3m
          labels:
            severity: critical
          annotations:
            summary: No replica of Plimsoll can be scraped.
            action: >-
              Read the pods' logs: a bad configuration stops start-up and names its key. If the pods are ready,
              check that the NetworkPolicy lets Prometheus reach port 7576.

        - alert: PlimsollUpstreamUnreachable
          expr: sum by (upstream) (increase(plimsoll_upstream_errors_total[5m])) >= 10
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: Calls to the upstream {{ $labels.upstream }} keep ending without a whole response.
            action: The log gives each cause. Check DNS, the egress NetworkPolicy, HTTPS_PROXY and ca_file.

        - alert: PlimsollUpstreamFailing
          expr: >-
            sum by (upstream) (increase(plimsoll_upstream_responses_total{status=~"5xx|429"}[5m])) >= 10
            and
            sum by (upstream) (rate(plimsoll_upstream_responses_total{status=~"5xx|429"}[5m]))
              / sum by (upstream) (rate(plimsoll_upstream_responses_total[5m])) > 0.1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: The upstream {{ $labels.upstream }} answers over a tenth of requests with 5xx or 429.
            action: These are the provider's own errors, relayed. Check its status page and your quota with it.

        - alert: PlimsollSlow
          expr: >-
            histogram_quantile(0.95,
              sum by (instance, le) (rate(plimsoll_added_latency_seconds_bucket{waited="false"}[5m]))) > 0.25
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} adds over 250 ms to one request in twenty."
            action: Check the pod's CPU and the store's latency. Add replicas, or raise workers and the CPU request.

        - alert: PlimsollBufferFull
          expr: plimsoll_buffer_waiters > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Requests on {{ $labels.instance }} are waiting for room under limits.max_buffered.
            action: Add replicas, or raise limits.max_buffered and, by twice as much, the memory limit.

        - alert: PlimsollConfigRefused
          expr: plimsoll_config_reload_failing == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} refused a new configuration, and runs on its old one."
            action: Fix the key that the log names before any pod restarts, because a new pod cannot start with it.

        - alert: PlimsollStoreDown
          expr: plimsoll_store_up == 0
          for: 3m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} cannot reach the shared store, and serves from its own memory."
            action: >-
              Check Valkey, its password and its NetworkPolicy. Until it is back, each replica pays for its own
              summaries and prompt caches break.

        - alert: PlimsollStoreFlapping
          expr: increase(plimsoll_store_outages_total[15m]) >= 5
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.instance }} keeps losing the shared store."
            action: Check Valkey's CPU and SLOWLOG. If it is merely far away, raise state.timeout.

    - name: plimsoll-conversations
      rules:
        - alert: PlimsollBreakersOpening
          # More than one conversation can cause, at one opening for each cooldown of five minutes.
          expr: sum(increase(plimsoll_breaker_transitions_total{to="open"}[15m])) >= 5
          labels:
            severity: warning
          annotations:
            summary: Breakers keep opening, so long conversations get no new notes.
            action: >-
              Find the cause under "Failed attempts" on the compaction dashboard. The work goes on with mechanical
              summaries, unless breaker.when_open is "refuse" or "forward". Changing that needs no restart.

        - alert: PlimsollSummariesFailing
          expr: >-
            sum(increase(plimsoll_attempt_duration_seconds_count{outcome="failure"}[15m])) >= 5
            and
            sum(rate(plimsoll_attempt_duration_seconds_count{outcome="failure"}[15m]))
              / sum(rate(plimsoll_attempt_duration_seconds_count[15m])) > 0.25
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Over a quarter of summaries fail.
            action: >-
              For "timeout", raise compaction.timeout. For "status", check that users' keys may call
              compaction.model and have credit left. For "over_quota", raise their tokens a minute with the provider.

        - alert: PlimsollRewritesRefused
          expr: sum(increase(plimsoll_refused_rewrites_total[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: A provider refused a compacted request, and accepted it without Plimsoll's last changes.
            action: >-
              The client saw no error, but Plimsoll wrote a request that this provider does not take. The log names
              the model: report it as a bug, with the client and its version.

        - alert: PlimsollOverflowsReachClients
          expr: sum(increase(plimsoll_provider_errors_total{kind="overflow",outcome="returned"}[15m])) >= 5
          labels:
            severity: warning
          annotations:
            summary: Providers are refusing requests as too long, and clients see the error.
            action: Compare x-plimsoll-limit with the model's real limit, and correct it under [[models]].

        - alert: PlimsollLimitUnknown
          expr: >-
            sum(rate(plimsoll_requests_without_limit_total[15m])) / sum(rate(plimsoll_requests_total[15m])) > 0.1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Over a tenth of requests go to models with no known limit, and are not protected.
            action: The log names each such model once. Give its limit under [[models]].

        - alert: PlimsollCompactingTooOften
          expr: >-
            sum(increase(plimsoll_checkpoints_total[15m])) >= 10
            and
            sum(rate(plimsoll_checkpoints_total[15m])) / sum(rate(plimsoll_requests_total[15m])) > 0.2
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Over a fifth of requests are compacted anew, and each of those misses its prompt cache.
            action: >-
              If records are being evicted, raise state.max_bytes. If there are several replicas, check that they
              share state.url. Otherwise the window is too small for the work.

        - alert: PlimsollTurnsStopped
          expr: sum(increase(plimsoll_refusals_total{reason="turn_limit"}[30m])) >= 5
          labels:
            severity: warning
          annotations:
            summary: Turns are being ended with turn_limit.
            action: >-
              Look in `plimsoll status` for an agent that only repeats itself. If compaction.past_cap is "refuse",
              real work ends this way too: remove that setting, or raise compaction.max_per_turn.
