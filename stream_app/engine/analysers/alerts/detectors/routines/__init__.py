"""Learns a source's routines, and finds the ones that lose a step or slow down.

It builds on the chain detector, whose usual links make up the routines. Start at `detector.py`.
"""
