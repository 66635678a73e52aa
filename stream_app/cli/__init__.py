"""The command line.

`main.py` lists the commands. Each is one module, in `offline/` if it works on files and in `service/` if it
runs the service or talks to it. They share `options.py` for settings, `loading.py` and `pipe.py` for
events, and `output/` for what they print. `backtest/` sums up a replay.
"""
