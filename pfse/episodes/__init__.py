"""Serial episodes of one uncertain sequence: search, bounds, probability and surprise."""
