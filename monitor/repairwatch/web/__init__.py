"""What `serve` answers: metrics, health, the pages and `POST /extract`."""
