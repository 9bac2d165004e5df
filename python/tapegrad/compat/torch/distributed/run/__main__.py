"""`python -m torch.distributed.run`."""

from tapegrad.compat.torch.distributed.run import main

__all__: list[str] = []

if __name__ == "__main__":
    main()
