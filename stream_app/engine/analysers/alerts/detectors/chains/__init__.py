"""Finds chains that are new on a source, and routines that come far more often than they used to.

`detector.py` decides when to search. `search.py` goes through the links of one search, and `anomaly.py` puts
the chain around a link to the tests. `history.py` remembers how often each link usually comes.
"""
