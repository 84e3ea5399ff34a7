"""The one gate that every eviction passes."""
