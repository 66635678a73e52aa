"""The commands that run the service or talk to it: one module a command."""
