"""Generates the Grafana dashboards. Run `make dashboards` after a change."""
