"""It takes any setting, and none has an effect."""
