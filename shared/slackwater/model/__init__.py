"""Plain values that every service shares. No I/O."""
