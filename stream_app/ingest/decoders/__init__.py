"""Payloads to events: Kafka values, or the lines of a JSON file."""

from stream_app.ingest.decoders.decoder import Decoded, Decoder
from stream_app.ingest.decoders.encoder import encode

__all__ = ["Decoded", "Decoder", "encode"]
