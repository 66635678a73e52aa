"""The work on one input partition: fetch, decode, mine, commit. `task` does the I/O, `processor` the rest."""
