"""Files and Kafka: the only code that knows a transport."""
