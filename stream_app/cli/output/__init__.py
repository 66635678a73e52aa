"""What the commands print: tables, charts, summaries and progress."""
