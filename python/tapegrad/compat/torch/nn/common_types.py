"""The aliases that annotations of sizes use."""

__all__ = [
    "_ratio_1_t",
    "_ratio_2_t",
    "_ratio_3_t",
    "_ratio_4_t",
    "_ratio_5_t",
    "_ratio_6_t",
    "_ratio_any_t",
    "_size_1_t",
    "_size_2_t",
    "_size_3_t",
    "_size_4_t",
    "_size_5_t",
    "_size_6_t",
    "_size_any_t",
]

_size_any_t = _size_1_t = _size_2_t = _size_3_t = _size_4_t = _size_5_t = _size_6_t = int | tuple[int, ...]
_ratio_any_t = _ratio_1_t = _ratio_2_t = _ratio_3_t = _ratio_4_t = _ratio_5_t = _ratio_6_t = (
    float | tuple[float, ...]
)
