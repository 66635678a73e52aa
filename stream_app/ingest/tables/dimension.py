"""Reads the dimension table: its first column is the key, and the others are attributes."""

from collections.abc import Collection

from pfse.plans import Dimension, PlanError, find_attribute, find_parts
from stream_app.errors import BadInput
from stream_app.ingest.tables import TableRequest, read_table
from stream_app.ingest.tables.attributes import located, look_alikes, read_columns
from stream_app.settings import Settings
from stream_app.settings.plans import parse_cut


def load_dimension(settings: Settings) -> Dimension | None:
    """The table that the settings name, cut as they say. Every setting that names an attribute is checked."""
    dimension = read_dimension(settings)
    try:
        if dimension is not None and settings.level is not None:
            level = find_attribute(settings.level, dimension.attributes)
            if alike := look_alikes(dimension.attributes[level].values):
                raise PlanError(f"{level} has the classes {alike[0]}; spell them the same or further apart")
        if settings.plans:
            known = ["item"] if dimension is None else [dimension.key, *dimension.attributes]
            for attribute in settings.attribute:
                find_parts(attribute, known)
    except PlanError as error:
        raise BadInput(f"{settings.dimension or 'attribute'}: {error}") from None
    return dimension


def read_dimension(settings: Settings, other_cuts: Collection[str] = ()) -> Dimension | None:
    """The table with all cuts applied but `other_cuts`, which were meant for the plans' own attributes."""
    cuts = [parse_cut(cut) for cut in settings.cut if cut not in other_cuts]
    path = settings.dimension
    if path is None:
        if cuts:
            raise BadInput(f"cannot cut {cuts[0][0]}: there is no such attribute, and dimension is not set")
        return None
    with read_table(TableRequest(path, settings.encoding)) as table:
        columns, lines = read_columns(table, path, keys=[name for name in table.header if name][:1])
    with located(path, lines):
        dimension = Dimension(columns)
        for attribute, scale in cuts:
            dimension = dimension.cut(attribute, *scale)
    return dimension


def load_descriptions(settings: Settings) -> dict[str, str]:
    """What the table's `description` column says of each type, if there is one."""
    dimension = load_dimension(settings)
    return {} if dimension is None else dimension.descriptions()
