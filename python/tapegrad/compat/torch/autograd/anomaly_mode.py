"""PyTorch's file for these names."""

from tapegrad.autograd import detect_anomaly, set_detect_anomaly

__all__ = ["detect_anomaly", "set_detect_anomaly"]
