"""A user's jq program, for payloads whose events no path can describe."""

import jq

from stream_app.errors import BadInput
from stream_app.ingest.decoders.formats.registry import schema_id
from stream_app.ingest.decoders.objects import check_size
from stream_app.ingest.unreadable import MAX_PAYLOAD_EVENTS, Unreadable

#: Collects the program's results in one array, and stops just past the limit. jq writes the JSON itself,
#: since on the way through Python a time in nanoseconds would lose its last digits.
_COLLECT = '[limit(%d; (%s\n) | if type == "array" then .[] else . end)] | tojson'


class JqProgram:
    """Each result of the program is an event, or an array of them."""

    def __init__(self, program: str) -> None:
        try:
            jq.compile(program)
            self._program = jq.compile(_COLLECT % (MAX_PAYLOAD_EVENTS + 1, program))
        except ValueError as error:
            cause = str(error).splitlines()[0].removeprefix("jq: error: ").rstrip(":")
            raise BadInput(f"bad setting: jq: {cause}") from None

    def to_json(self, payload: bytes) -> bytes:
        if schema_id(payload) is not None:
            return payload  # Refused later, with the advice to set schema_registry.
        check_size(payload)
        try:
            results: list[str] = self._program.input_text(payload.decode("utf-8-sig")).all()
        except ValueError as error:
            raise Unreadable("malformed", f"jq failed: {str(error)[:200]}") from None
        if len(results) > 1:
            raise Unreadable("malformed", "not valid JSON (trailing characters)")
        return "".join(results).encode()
