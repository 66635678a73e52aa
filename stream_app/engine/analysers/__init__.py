"""What looks at the windows of a source and publishes findings: episodes, alerts and plans."""
