#!/bin/sh
# Fills Numba's cache by using every kernel once: the service's, the whole-file search's and the paper's.
# With the argument `common`, it leaves out those of the distinct count.
set -eu
cd "$(mktemp -d)"
pfse generate --sources 1 --hours 5 --output feed.jsonl
pfse replay --every 30m --debounce 100ms - <feed.jsonl >/dev/null
pfse replay --every 30m --publish surprising feed.jsonl >/dev/null
printf 'time,temperature\n0,60.5\n10,61.5\n' >readings.csv
pfse replay readings.csv --signal-fields temperature >/dev/null
pfse mine feed.jsonl --max-length 2 >/dev/null
pfse mine feed.jsonl --max-length 2 --method paper-optimized >/dev/null
if [ "${1:-}" != common ]; then
  pfse replay --every 30m --frequency distinct --max-length 2 feed.jsonl >/dev/null
  pfse replay --every 30m --frequency distinct --max-length 2 --publish surprising feed.jsonl >/dev/null
fi
rm -r "$PWD"
