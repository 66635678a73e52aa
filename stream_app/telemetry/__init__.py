"""What a worker knows about its own work, for Prometheus, the health checks and the page."""
