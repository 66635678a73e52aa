"""Registers detectors for one test. `BurstDetector` is the example of the manual, as printed there."""

from stream_app.engine.analysers.alerts import detectors
from tests.support.manual import ROOT, blocks

[(_, _EXAMPLE), *_] = blocks((ROOT / "docs/detectors.md").read_text(encoding="utf-8"))
exec(compile(_EXAMPLE, "docs/detectors.md", "exec"))

BURSTS = f"{__name__}:BurstDetector"


def register(monkeypatch, *kinds):
    """Each is an entry as in the registry, or a class."""
    entries = [kind if isinstance(kind, str) else f"{__name__}:{kind.__name__}" for kind in kinds]
    for kind in (each for each in kinds if isinstance(each, type)):
        monkeypatch.setitem(globals(), kind.__name__, kind)
    monkeypatch.setattr(detectors, "DETECTORS", list(dict.fromkeys([*detectors.DETECTORS, *entries])))


def only(monkeypatch, *names):
    """Keep only the detectors in these modules, such as `chains`, to test what they do by themselves."""
    kept = [entry for entry in detectors.DETECTORS if entry.startswith(tuple(f".{name}" for name in names))]
    monkeypatch.setattr(detectors, "DETECTORS", kept)


def bursting(source="pump", start=0):
    """A tick every five minutes for three hours, and 300 alarms from minute 80 to 90."""
    events = [(source, "tick", start + at, 1.0) for at in range(0, 3 * 3600, 300)]
    return sorted(
        events + [(source, "alarm", start + at, 1.0) for at in range(4800, 5400, 2)], key=lambda e: e[2]
    )
