"""A real control plane, NATS and PostgreSQL on loopback, with simulated nodes."""
