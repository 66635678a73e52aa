"""The pfse service and its command line."""
