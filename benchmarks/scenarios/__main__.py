"""`pfse generate`, with all the scenarios of the benchmarks."""

import sys

from benchmarks.scenarios import SCENARIOS
from pfse.synthetic import scenarios
from stream_app.cli.main import main

if __name__ == "__main__":
    scenarios.SCENARIOS.update(SCENARIOS)
    main(["generate", *sys.argv[1:]])
