"""Payloads to events: Kafka values, or the lines of a JSON file.

bytes ── formats ──▶ JSON ── payloads ──▶ one object an event ── extractor ──▶ cells ── decoder ──▶ batch
"""

from stream_app.ingest.decoders.decoder import Decoded, Decoder
from stream_app.ingest.decoders.encoder import encode

__all__ = ["Decoded", "Decoder", "encode"]
