#!/bin/sh
# Fills Numba's cache with the kernels that the service runs, by running its engine over a short feed.
# The tiny state budget in the second run reaches the kernels that estimate.
set -eu
feed=$(mktemp)
trap 'rm "$feed"' EXIT
pfse generate --sources 1 --hours 5 --format jsonl >"$feed"
pfse replay --every 5m - <"$feed" >/dev/null
pfse replay --every 30m --state-budget 2 --debounce 100ms - <"$feed" >/dev/null
