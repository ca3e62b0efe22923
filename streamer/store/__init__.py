"""The store's ties to Kafka: reading the topics into it, sending verdicts, and forgetting."""
