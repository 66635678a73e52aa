"""`pfse suggest`: a config for a file's feed."""

import sys
from pathlib import Path

import click

from stream_app.cli.loading import files_argument, load, named
from stream_app.cli.options import with_settings
from stream_app.cli.output.feedback import announce_compiling
from stream_app.cli.output.summary import counted
from stream_app.errors import BadInput
from stream_app.ingest.files import Loaded
from stream_app.settings import InputSettings, Settings
from stream_app.settings.values import format_duration
from stream_app.suggest.fields import add_other_names, propose_fields
from stream_app.suggest.fields.sample import take_sample
from stream_app.suggest.fleets import propose_fleets
from stream_app.suggest.pace import propose_pace
from stream_app.suggest.proposal import GIVEN, Proposal
from stream_app.suggest.review import propose_source_from_file, review

_DURATIONS = ("debounce", "max_span", "window")


@click.command()
@files_argument
@with_settings(InputSettings, also=_DURATIONS, defaults={"every": "1ns"})
def command(files: tuple[Path, ...], settings: Settings) -> None:
    """Print a config for the events in FILE, with the reason for each setting. It works in replay and serve.

    An option that you give is kept, and the other settings are fitted to it.
    """
    for path in files:
        if path == Path("-") or (path.exists() and not path.is_file()):
            raise BadInput(f"suggest reads {path} twice, so it must be a file; save the events to one first")
    announce_compiling()
    proposal = Proposal()
    for name in (*InputSettings.model_fields, *_DURATIONS):
        value = getattr(settings, name)
        if name in settings.model_fields_set:
            text = "none" if value is None else format_duration(value) if name in _DURATIONS else value
            proposal.set(name, text, GIVEN)
    proposal.keep((), settings.model_dump(include={"signal", "fleet"}, exclude_none=True))
    samples = filter(lambda sample: sample.columns, (take_sample(path, settings) for path in files))
    if (first := next(samples, None)) is None:
        # If there are rows that cannot be read, this says why.
        load(files, settings.model_copy(update={"default_probability": 1}))
        raise BadInput(f"{named(files)} has no rows with fields, so there is nothing to go by")
    propose_fields(first, settings, proposal)
    for sample in samples:
        add_other_names(sample, settings, proposal)
    loaded = _load(files, proposal)
    if propose_source_from_file(loaded, proposal):
        loaded = _load(files, proposal)
    if not len(loaded.batch):
        raise BadInput(f"{named(files)} has no events, so there is nothing to go by")
    review(loaded, proposal)
    propose_pace(loaded.batch, proposal)
    propose_fleets(loaded.batch, proposal)
    batch = loaded.batch.compacted()
    row, kind = ("reading", "signal") if batch.is_reading().any() else ("event", "type")
    title = (
        f"From pfse suggest, for {counted(len(batch), row)} of {counted(len(batch.types), kind)} "
        f"and {counted(len(batch.sources), 'source')}. Try it with: pfse replay FILE --config THIS_FILE"
    )
    # TOML is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write("".join(f"{line}\n" for line in proposal.toml(title)).encode())
    sys.stdout.buffer.flush()


def _load(files: tuple[Path, ...], proposal: Proposal) -> Loaded:
    return load(files, Settings.model_validate(proposal.values | {"every": "1ns", "skip_bad": True}))
