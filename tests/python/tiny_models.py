"""Tiny folders in the layout of published models, and their logits by plain NumPy."""

import functools
import json
from pathlib import Path

import numpy as np
import safetensors.numpy
import tokenizers

TEXT = "the quick brown fox jumps over the lazy dög\n" * 60
END = "<|endoftext|>"
VOCABULARY, CONTEXT, WIDTH, LAYERS, HEADS, INNER = 300, 40, 64, 2, 4, 80
CONFIGS = {
    "gpt2": {"n_positions": CONTEXT, "n_embd": WIDTH, "n_layer": LAYERS, "n_head": HEADS, "n_inner": INNER},
    "llama": {
        "max_position_embeddings": CONTEXT,
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": 2,
        "intermediate_size": INNER,
        "rope_theta": 500.0,
    },
}
CONFIGS |= {
    "mistral": CONFIGS["llama"],
    "qwen2": CONFIGS["llama"],
    "qwen3": CONFIGS["llama"] | {"head_dim": 12},
}


@functools.cache
def byte_tokenizer():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=280, special_tokens=[END], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([TEXT], trainer)
    return tokenizer


def _shapes(config):
    if config["model_type"] == "gpt2":
        block = {"ln_1": (WIDTH,), "attn.c_attn": (WIDTH, 3 * WIDTH), "attn.c_proj": (WIDTH, WIDTH)}
        block |= {"ln_2": (WIDTH,), "mlp.c_fc": (WIDTH, INNER), "mlp.c_proj": (INNER, WIDTH)}
        modules = {f"h.{n}.{name}": shape for n in range(LAYERS) for name, shape in block.items()}
        modules["ln_f"] = (WIDTH,)
        shapes = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (CONTEXT, WIDTH)}
        shapes |= {f"{name}.weight": shape for name, shape in modules.items()}
        shapes |= {f"{name}.bias": shape[-1:] for name, shape in modules.items()}
        return {f"transformer.{name}": shape for name, shape in shapes.items()}
    size = config.get("head_dim", WIDTH // HEADS)
    queries, keys = HEADS * size, config["num_key_value_heads"] * size
    attention = {"q": (queries, WIDTH), "k": (keys, WIDTH), "v": (keys, WIDTH), "o": (WIDTH, queries)}
    mlp = {"gate": (INNER, WIDTH), "up": (INNER, WIDTH), "down": (WIDTH, INNER)}
    block = {"input_layernorm.weight": (WIDTH,), "post_attention_layernorm.weight": (WIDTH,)}
    for part, option, matrices in (("self_attn", "attention_bias", attention), ("mlp", "mlp_bias", mlp)):
        block |= {f"{part}.{name}_proj.weight": shape for name, shape in matrices.items()}
        if config.get(option):
            block |= {f"{part}.{name}_proj.bias": shape[:1] for name, shape in matrices.items()}
    if config["model_type"] == "qwen2":
        block |= {f"self_attn.{name}_proj.bias": attention[name][:1] for name in "qkv"}
    if config["model_type"] == "qwen3":
        block |= {f"self_attn.{name}_norm.weight": (size,) for name in "qk"}
    shapes = {f"model.layers.{n}.{name}": shape for n in range(LAYERS) for name, shape in block.items()}
    return shapes | {"model.embed_tokens.weight": (VOCABULARY, WIDTH), "model.norm.weight": (WIDTH,)}


def write(folder, family, dtype=np.float32, **options):
    """Writes a model with random weights, and returns them."""
    config = {"model_type": family, "vocab_size": VOCABULARY, "eos_token_id": 0, "bos_token_id": 0}
    config |= {"tie_word_embeddings": True} | CONFIGS[family] | options
    shapes = _shapes(config) | (
        {} if config["tie_word_embeddings"] else {"lm_head.weight": (VOCABULARY, WIDTH)}
    )
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(len(shape) == 1 and name.endswith("weight"), 0.15, shape).astype(dtype)
        for name, shape in shapes.items()
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(weights, Path(folder, "model.safetensors"), {"format": "pt"})
    Path(folder, "config.json").write_text(json.dumps(config))
    byte_tokenizer().save(str(Path(folder, "tokenizer.json")))
    return weights


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


def _attend(q, k, v, window=CONTEXT * 100):
    """Each is (heads, length, size)."""
    k, v = (np.repeat(x, len(q) // len(k), 0) for x in (k, v))
    scores = np.triu(np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2]))), 1 - window)
    return np.concatenate(scores / scores.sum(2, keepdims=True) @ v, 1)


def _gpt2_features(w, ids):
    def norm(x, name):
        return (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * w[f"{name}.weight"] + w[
            f"{name}.bias"
        ]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][ids] + w["wpe.weight"][: len(ids)]
    for block in (f"h.{n}" for n in range(LAYERS)):
        qkv = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn").reshape(len(ids), 3, HEADS, -1)
        x = x + linear(_attend(*qkv.transpose(1, 2, 0, 3)), f"{block}.attn.c_proj")
        h = linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        x = x + linear(
            h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))), f"{block}.mlp.c_proj"
        )
    return norm(x, "ln_f")


def _llama_features(w, ids, slow, windows):
    size = len(w["layers.0.self_attn.q_proj.weight"]) // HEADS
    turns = np.exp(1j * np.outer(np.arange(len(ids)), slow(500.0 ** -(np.arange(0, size, 2) / size))))

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1)[..., None] + 1e-6) * w[f"{name}.weight"]

    def linear(x, name):
        return x @ w[f"{name}_proj.weight"].T + w.get(f"{name}_proj.bias", 0)

    def rotate(x):
        pairs = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turns
        return np.concatenate([pairs.real, pairs.imag], 2)

    x = w["embed_tokens.weight"][ids]
    for layer in range(LAYERS):
        block = f"layers.{layer}"
        h = norm(x, f"{block}.input_layernorm")
        q, k, v = (
            linear(h, f"{block}.self_attn.{n}").reshape(len(ids), -1, size).swapaxes(0, 1) for n in "qkv"
        )
        if f"{block}.self_attn.q_norm.weight" in w:
            q, k = norm(q, f"{block}.self_attn.q_norm"), norm(k, f"{block}.self_attn.k_norm")
        x = x + linear(_attend(rotate(q), rotate(k), v, windows[layer] or len(ids)), f"{block}.self_attn.o")
        h = norm(x, f"{block}.post_attention_layernorm")
        gate = linear(h, f"{block}.mlp.gate")
        x = x + linear(gate / (1 + np.exp(-gate)) * linear(h, f"{block}.mlp.up"), f"{block}.mlp.down")
    return norm(x, "norm")


def logits(weights, ids, slow=lambda frequencies: frequencies, windows=(None,) * LAYERS):
    """For one sequence of ids. `slow` scales RoPE's frequencies."""
    w = {
        n.removeprefix("model.").removeprefix("transformer."): x.astype(np.float64)
        for n, x in weights.items()
    }
    if "wte.weight" in w:
        return _gpt2_features(w, ids) @ w.get("lm_head.weight", w["wte.weight"]).T
    return _llama_features(w, ids, slow, windows) @ w.get("lm_head.weight", w["embed_tokens.weight"]).T
