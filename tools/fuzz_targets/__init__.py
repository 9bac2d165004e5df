"""What tools/fuzz.py runs: one target for each reader of users' files, and one for einsum's equations."""

from . import checkpoints, einsum, folders, pictures, texts

TARGETS = checkpoints.TARGETS | texts.TARGETS | folders.TARGETS | pictures.TARGETS | einsum.TARGETS
