"""Queues, places and binds pods."""
