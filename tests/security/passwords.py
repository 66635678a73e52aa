"""What the secured broker and its clients log in with."""

PASSWORD, KEY_PASSWORD = "correct-horse-battery", "staple-of-the-key"
