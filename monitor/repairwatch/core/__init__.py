"""Reading, validating, repairing and testing for drift. Pure: no network, database or telemetry."""
