"""All use of aiokafka. The rest of the service sees only the types in `interface`.

aiokafka's public consumer hides what the service must know, so parts of this package speak Kafka's protocol
through aiokafka's internals. An upgrade of aiokafka can break nothing outside it.
"""
