"""What every service process has: settings, logs, health, metrics, leadership and a clock."""
