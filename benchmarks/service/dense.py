"""`pfse replay` on one source of 100 Zipf types, at 3 events a second and at ten times that."""

from benchmarks.service.support import PRESENT, noise, released, replay_seconds

HOURS = 3


def main() -> None:
    dense, denser = (noise(sources=1, types=100, rate=rate, hours=HOURS) for rate in (3, 30))
    first = replay_seconds(released(), dense)
    now, tenfold = (replay_seconds(PRESENT, batch, publish="surprising") for batch in (dense, denser))
    print("| Work | Events a CPU second | Beside | Target |\n| --- | --- | --- | --- |")
    print(f"| Release 0.1.0, 3 events a second | {len(dense) / first:,.0f} | | |")
    print(f"| publish surprising | {len(dense) / now:,.0f} | {first / now:.1f}× release 0.1.0 | 20× |")
    growth = f"{tenfold / now:.1f}× the cost"
    print(f"| The same, 30 a second | {len(denser) / tenfold:,.0f} | {growth} | at most 15× |")


if __name__ == "__main__":
    main()
