"""The second stage: from what all the sources report to the problems of each fleet.

Start at `stage.py`. It hands each summary to one of the `rules/`, which weigh it against the `evidence/` of
the whole fleet, and change the `problems/`.
"""
