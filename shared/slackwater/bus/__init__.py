"""The adapter for NATS."""
