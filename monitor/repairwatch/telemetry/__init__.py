"""Spans, breadcrumbs and metrics. Each backend receives a frozen result, and nothing flows back."""
