"""What the service would have done with a file.

`tally.py` collects it from the steps of a replay, and `profile.py` describes the events themselves.
`summary.py` puts it in a few lines for stderr, and `report.py` in one page.
"""
