"""The SQLite store: results with their trails, runs and baselines, and the quota ledger."""
