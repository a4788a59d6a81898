"""The two ways in for production's calls: `ingest`, and the OTLP receiver of `serve`."""
