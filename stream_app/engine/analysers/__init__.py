"""What looks at the windows of a source and publishes findings. `base.py` has the interface."""
