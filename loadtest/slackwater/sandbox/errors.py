"""The error for a sandbox that cannot start."""


class SandboxError(Exception):
    """The message says what failed and what to do about it."""
