"""From a platform's own shape to a `Post`: the one reading that Kafka, files and HTTP share."""
