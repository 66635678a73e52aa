"""Proposed settings with their reasons, and the TOML that shows them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(slots=True)
class Proposal:
    """Each setting's value and the reason for it, and what the file could not tell."""

    values: dict[str, object] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)

    def set(self, name: str, value: object, reason: str) -> None:
        """Propose a value, unless that setting has one. So what the user has set stays."""
        self.values.setdefault(name, value)
        self.reasons.setdefault(name, reason)

    def toml(self, title: str) -> Iterator[str]:
        """The lines of a config file."""
        yield _comment(title)
        if self.doubts:
            yield "#\n# What it could not tell:"
            yield from (_comment(f"- {doubt}") for doubt in self.doubts)
        for name, value in self.values.items():
            yield f"\n{_comment(self.reasons[name])}\n{name} = {_literal(value)}"


def _comment(text: str) -> str:
    """A line break in a name from the file must not end the comment and start a setting."""
    return "# " + "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _literal(value: object) -> str:
    """TOML writes numbers, strings and lists as JSON does. Control characters are spelled out."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
