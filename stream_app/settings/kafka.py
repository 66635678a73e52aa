"""Settings of the connection to Kafka and of the topics."""

from pydantic import Field

from stream_app.settings.values import Group


class KafkaSettings(Group):
    """Kafka"""

    broker: str = Field("127.0.0.1:9092", description="Brokers to connect to, separated by commas.")
    name: str = Field("pfse", description="The consumer group, and the prefix of the topics.")
