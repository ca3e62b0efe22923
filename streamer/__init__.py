"""The Faust apps, and everything else that talks to Kafka."""
