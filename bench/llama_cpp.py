"""Times a Llama model at 16, 8 and 4 bits against llama.cpp's BF16, Q8_0 and Q4_0, on as many threads as tapegrad uses.

It writes the table of docs/quantization.md. Build llama.cpp's `llama-bench` and `llama-quantize` for this CPU, and
`pip install gguf safetensors`. A prompt is 512 tokens, and gives the last one's logits. Generation adds 64 tokens; ours
also chooses them, which llama-bench does not. The large model has random weights, and its files take 7 GB.
"""

import argparse
import json
import resource
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tapegrad as tg
from manual import row_writer
from tapegrad import models

PROMPT, NEW_TOKENS = 512, 64
FORMATS = {"16": (None, "BF16"), "8": ("int8", "Q8_0"), "4": ("int4", "Q4_0")}
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The title, the model, and the tokens that are already in the cache.
CASES = {
    "small": ("SmolLM2-135M", SMALL, 0),
    "deep": ("the same, after 2,000 tokens", SMALL, 2000),
    "large": ("1.1 billion parameters", "random", 0),
}
RANDOM_CONFIG = {
    "model_type": "llama",
    "vocab_size": 32000,
    "max_position_embeddings": 4096,
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
}


def _write_random(folder: Path) -> None:
    from safetensors.numpy import save_file

    width, inner, words = (RANDOM_CONFIG[key] for key in ("hidden_size", "intermediate_size", "vocab_size"))
    keys = width * RANDOM_CONFIG["num_key_value_heads"] // RANDOM_CONFIG["num_attention_heads"]
    block = {f"self_attn.{name}_proj": (keys if name in "kv" else width, width) for name in "qkvo"}
    block |= {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width), "mlp.down_proj": (width, inner)}
    block |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    shapes = {"model.embed_tokens": (words, width), "model.norm": (width,), "lm_head": (words, width)}
    for layer in range(RANDOM_CONFIG["num_hidden_layers"]):
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in block.items()}
    drawn = {
        s: (tg.randn(s) * 0.02 if len(s) == 2 else tg.ones(s)).half().numpy() for s in set(shapes.values())
    }
    folder.mkdir(exist_ok=True)
    save_file(
        {f"{name}.weight": drawn[shape] for name, shape in shapes.items()}, folder / "model.safetensors"
    )
    (folder / "config.json").write_text(json.dumps(RANDOM_CONFIG))


def _write_gguf(folder: Path, path: Path) -> None:
    """Without a vocabulary, and without llama.cpp's order of the rotary pairs: it is only good for timing."""
    import gguf

    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    for add, key in (
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
    ):
        add(config[key])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in tg.load(folder / "model.safetensors").items():
        values = weight.half() if weight.ndim == 2 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _folder_of(name: str, files: Path) -> Path:
    if name != "random":
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))
    if not (files / name / "config.json").exists():
        _write_random(files / name)
    return files / name


def _their_file(name: str, folder: Path, kind: str, arguments: argparse.Namespace) -> Path:
    source, path = (arguments.files / f"{Path(name).name}-{end}.gguf" for end in ("F16", kind))
    if not source.exists():
        _write_gguf(folder, source)
    if not path.exists():
        tool = arguments.llama_bench.with_name("llama-quantize")
        subprocess.run([tool, source, path, kind], check=True, capture_output=True)
    return path


def _their_rates(path: Path, depth: int, arguments: argparse.Namespace) -> list[float]:
    flags = {"m": path, "p": PROMPT, "n": NEW_TOKENS, "d": depth, "r": arguments.rounds}
    flags |= {"t": tg.get_num_threads(), "o": "json"}
    command = [
        arguments.llama_bench,
        *(word for flag, value in flags.items() for word in (f"-{flag}", str(value))),
    ]
    tests = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return [statistics.median(test["samples_ts"]) for test in tests]


def _our_rates(model: models.Decoder, depth: int, rounds: int) -> list[float]:
    """`generate` keeps what the cache shares with its prompt, so the depth is read only once."""
    ids, cache = np.random.default_rng(0).integers(1000, size=depth + PROMPT).tolist(), models.KVCache()

    def rate(prompt: list[int], count: int, tokens: int) -> float:
        list(models.generate(model, [*ids[:depth], 1000], 1, cache=cache))
        start = time.perf_counter()
        list(models.generate(model, prompt, count, temperature=0, cache=cache))
        return tokens / (time.perf_counter() - start)

    rate(ids, 1, PROMPT)
    works = ((ids, 1, PROMPT), (ids[: depth + 1], NEW_TOKENS, NEW_TOKENS))
    return [statistics.median(rate(*work) for _ in range(rounds)) for work in works]


def _train(folder: Path) -> str:
    """Rank-8 LoRA on the usual matrices, with 2 windows of 256 tokens and `recompute`."""
    model = models.add_lora(models.from_pretrained(folder, quantize="int4"))
    recipe = models.Recipe(steps=100, batch=2, context=256, recompute=True, precision="high")
    training = models.train(model, tg.randint(model.config.vocabulary_size, (25_600,)), recipe)
    rate = [next(training).tokens_per_second for _ in range(2)][-1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"LoRA on 4 bits: {rate:.0f} tokens/s, and this process's peak is {peak:,.0f} MiB"


def _rows(name: str, depth: int, arguments: argparse.Namespace) -> Iterator[list[str]]:
    folder = _folder_of(name, arguments.files)
    for bits in arguments.bits:
        quantize, kind = FORMATS[bits]
        model = models.from_pretrained(folder, dtype=tg.bfloat16, quantize=quantize)
        theirs = _their_rates(_their_file(name, folder, kind, arguments), depth, arguments)
        for precision in ("highest",) if quantize else ("highest", "high"):
            tg.set_float32_matmul_precision(precision)
            rates = zip(_our_rates(model, depth, arguments.rounds), theirs, strict=True)
            cells = [
                cell
                for own, other in rates
                for cell in (f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.2f}x")
            ]
            yield [bits if precision == "highest" else f"{bits}, `--precision high`", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_bench", type=Path)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--bits", nargs="+", default=list(FORMATS), choices=FORMATS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--lora", action="store_true", help="instead, train on the large model's 4-bit weights"
    )
    parser.add_argument("--files", type=Path, default=Path("build/gguf"), help="where the models' files stay")
    arguments = parser.parse_args()
    arguments.files.mkdir(parents=True, exist_ok=True)
    if arguments.lora:
        print(_train(_folder_of("random", arguments.files)))
        return
    write = row_writer("quantization", "prompt, tokens/s")
    for title, name, depth in map(CASES.__getitem__, arguments.cases):
        for bits, *cells in _rows(name, depth, arguments):
            write(f"{title} | {bits}", *cells)


if __name__ == "__main__":
    main()
