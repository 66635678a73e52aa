"""`make kafka`: the local broker in the foreground, on port KAFKA_PORT with its data in KAFKA_DATA."""

import os
import signal
import sys
from pathlib import Path

from deploy.kafka import LocalKafka, Unavailable


def main() -> int:
    port = os.environ.get("KAFKA_PORT") or "9092"
    if not port.isdecimal() or not 0 < int(port) < 65536:
        print(f"Error: KAFKA_PORT is {port!r}, which is not a port", file=sys.stderr)
        return 2
    kafka = LocalKafka(Path(os.environ.get("KAFKA_DATA") or ".kafka"), int(port))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        kafka.start()
        print(f"Kafka is up at {kafka.address}, with its data in {kafka.data}. Ctrl-C stops it.", flush=True)
        assert kafka.process
        return 1 if kafka.process.wait() else 0
    except (Unavailable, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        if kafka.process:
            kafka.process.terminate()
            kafka.process.wait()
        return 0


sys.exit(main())
