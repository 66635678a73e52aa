"""The commands that work on files, with no broker: one module a command."""
