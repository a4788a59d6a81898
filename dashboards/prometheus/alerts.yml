# These read gauges that change once a run, not rates of counters, so nothing clears between runs.
# `runbook` names a section of repairwatch's docs.
groups:
  - name: repairwatch-alerts
    rules:
      - alert: RepairwatchExhaustionRising
        expr: target_signal:repairwatch_drift:last1h{signal="exhaustion"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.target }}: more tickets are failing all three attempts"
          description: >-
            Exhaustion is above its baseline
            {{- $own := printf "{instance=%q,target=%q,signal='exhaustion'}" $labels.instance $labels.target }}
            {{- range query (print "repairwatch_baseline_ratio" $own) }} of {{ .Value | humanizePercentage }}{{ end }}
            {{- range query (print "repairwatch_signal_ratio" $own) }}, at {{ .Value | humanizePercentage }}{{ end }}.
            Lost calls are not counted.
          page: &page >-
            {{ with query (printf "repairwatch_info{instance=%q,public_url!=''}" $labels.instance) }}
            {{- . | first | label "public_url" }}{{ else }}http://{{ $labels.instance }}{{ end -}}
            /targets/{{ reReplaceAll " " "%20" $labels.target }}
          runbook: docs/runbooks.md#repairwatchexhaustionrising

      # It fires when the whole 95% interval is above the ceiling. It goes on until the interval is below it, or the
      # rate is under half of it, so a rate near the ceiling does not switch it on and off.
      - alert: RepairwatchExhaustionHigh
        expr: |
          target:repairwatch_exhaustion_ratio:last1h and (
            target:repairwatch_exhaustion_low_ratio:last1h > scalar(repairwatch:exhaustion_ceiling:ratio)
            or (
              target:repairwatch_exhaustion_high_ratio:last1h > scalar(repairwatch:exhaustion_ceiling:ratio)
              and target:repairwatch_exhaustion_ratio:last1h > scalar(repairwatch:exhaustion_ceiling:ratio) / 2
              and on (instance, target) ALERTS{alertname="RepairwatchExhaustionHigh", alertstate="firing"}
            )
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }}: exhaustion has passed the fixed ceiling"
          description: "{{ $value | humanizePercentage }} of recent tickets failed all three attempts."
          page: *page
          runbook: docs/runbooks.md#repairwatchexhaustionhigh

      - alert: RepairwatchSignalDrifting
        expr: target_signal:repairwatch_drift:last1h{signal!="exhaustion"} == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }}: drift in {{ $labels.signal }}"
          description: The signal is worse than its baseline. The page says since when, and what changed.
          page: *page
          runbook: docs/runbooks.md#repairwatchsignaldrifting

      - alert: RepairwatchTargetUnavailable
        expr: |
          target:repairwatch_target_down:last1h == 1
          unless on (instance, target)
            target_cause:repairwatch_target_blocked:last1h{cause=~"auth|model_not_found"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }}: no reply to judge"
          description: The last run lost every call. That says nothing about the model's output.
          page: *page
          runbook: docs/runbooks.md#repairwatchtargetunavailable

      - alert: RepairwatchKeyOrModelGone
        expr: target_cause:repairwatch_target_blocked:last1h{cause=~"auth|model_not_found"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }}: stopped by {{ $labels.cause }}"
          description: The key is refused or the model is not found. Nothing is measured until someone fixes that.
          page: *page
          runbook: docs/runbooks.md#repairwatchkeyormodelgone

      # The prober works out the deadline from the target's own schedule and quota.
      - alert: RepairwatchResultsStale
        expr: |
          time() > last_over_time(repairwatch_fresh_until_timestamp_seconds[5m])
          unless on (instance, target) target:repairwatch_target_down:last1h == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.target }}: results are stale"
          description: Two scheduled runs have passed without a reply, so the verdicts shown are old.
          page: *page
          runbook: docs/runbooks.md#repairwatchresultsstale

      - alert: RepairwatchProberDown
        expr: up{job=~".*repairwatch.*"} == 0 or on () absent(repairwatch_info)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.instance "repairwatch" }}: the prober cannot be scraped'
          description: No drift on its targets will be reported until it is back.
          runbook: docs/runbooks.md#repairwatchproberdown
