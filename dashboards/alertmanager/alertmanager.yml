route:
  receiver: warnings
  group_by: [alertname, instance, target]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: ['severity="critical"']
      receiver: on-call

# One swap of a model moves several signals at once. The page is enough.
inhibit_rules:
  - source_matchers: ['alertname="RepairwatchExhaustionRising"']
    target_matchers: ['alertname=~"RepairwatchExhaustionHigh|RepairwatchSignalDrifting"']
    equal: [instance, target]

# As they stand, these send nothing: alerts show in Alertmanager's own page only.
receivers:
  - name: on-call
    # webhook_configs:
    #   - url: http://pager.example/hook
  - name: warnings
