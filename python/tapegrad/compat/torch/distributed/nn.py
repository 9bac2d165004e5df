"""Libraries import this for collectives that they use on several processes alone."""
