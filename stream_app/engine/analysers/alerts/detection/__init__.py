"""What is worth an alert: a chain that is news, and a routine that has broken."""
