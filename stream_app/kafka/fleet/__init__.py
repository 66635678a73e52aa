"""The fleet stage on Kafka: summaries on their way to a fleet's partition, and what all workers share."""
