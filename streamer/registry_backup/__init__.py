"""The registry's backup in Kafka, which each worker and monitor keeps and restores."""
