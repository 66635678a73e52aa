"""Brings all events of a source to one partition, its home, however their producers placed them."""
