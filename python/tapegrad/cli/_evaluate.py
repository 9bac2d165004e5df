"""tapegrad evaluate"""

import argparse

from tapegrad import models

from . import _data, _flags, _generate, _setup


def add_flags(parser: argparse.ArgumentParser) -> None:
    _generate.add_model_flags(parser)
    parser.add_argument("text", nargs="+", metavar="DATA", help=_data.HELP)
    _setup.add_encoding_flag(parser)
    _data.add_flags(parser)
    _flags.add(
        parser,
        "--context",
        _flags.positive_integer,
        None,
        f"tokens in a window, and the most in an example (default: {_data.EXAMPLE_CONTEXT}, or what the model takes)",
    )


def run(arguments: argparse.Namespace) -> None:
    files = _data.Files(arguments.text, arguments)
    model = _generate.load_model(arguments)
    encoder = _data.Encoder(model, files, arguments)
    data, context = encoder.encode(files, arguments.context), encoder.context(arguments.context)
    result = models.evaluate(model, data, context)
    where = f"the answers of {len(data):,} examples" if encoder.has_examples else f"windows of {context}"
    print(
        f"Loss {result.loss:.4f}, perplexity {result.perplexity:.3f}, on {result.tokens:,} tokens in {where}."
    )
