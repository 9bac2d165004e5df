"""What works of `fx` without tracing."""
