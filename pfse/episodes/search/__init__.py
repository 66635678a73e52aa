"""The level-wise search of one whole sequence, on a pool of threads. `mining.search` is its entrance."""
