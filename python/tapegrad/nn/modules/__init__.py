"""The modules, one family to a file. `tapegrad.nn` gathers them."""
