groups:
  - name: repairwatch-thresholds
    rules:
      # The exhaustion that is too much even when it is steady. Drift needs no threshold: the prober decides it.
      - record: repairwatch:exhaustion_ceiling:ratio
        expr: vector(0.10)

  # Each gauge's last value, held through restarts and failed scrapes, which would otherwise resolve its alert.
  - name: repairwatch-held
    rules:
      - record: target_signal:repairwatch_drift:last1h
        expr: last_over_time(repairwatch_drift[1h])
      - record: target:repairwatch_exhaustion_ratio:last1h
        expr: last_over_time(repairwatch_exhaustion_ratio[1h])
      - record: target:repairwatch_exhaustion_low_ratio:last1h
        expr: last_over_time(repairwatch_exhaustion_low_ratio[1h])
      - record: target:repairwatch_exhaustion_high_ratio:last1h
        expr: last_over_time(repairwatch_exhaustion_high_ratio[1h])
      - record: target:repairwatch_target_down:last1h
        expr: last_over_time(repairwatch_target_down[1h])
      - record: target_cause:repairwatch_target_blocked:last1h
        expr: last_over_time(repairwatch_target_blocked[1h])
