"""The Faust app and everything that talks to Kafka: one task a partition, the state topic, topic set-up."""
