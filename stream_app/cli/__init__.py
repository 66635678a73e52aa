"""The command line.

`main.py` lists the commands. Each is one module, in `offline/` if it works on files and in `service/` if it
runs the service or talks to it. They share `options.py` for settings, `loading.py` and `pipe.py` for
events, and `output/` for what they print. `backtest/` sums up a replay.
"""

import os

# No command does linear algebra, but the threads that NumPy and SciPy start for it spin while they wait.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
