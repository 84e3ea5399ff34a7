"""The adapter for network namespaces and their queueing disciplines, through iproute2."""
