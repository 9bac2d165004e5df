"""What goes with `functional.scaled_dot_product_attention`."""

from . import bias as bias
