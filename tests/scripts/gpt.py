"""A character-level GPT that can stop, and resume from its checkpoint as if it had not."""

import argparse
import math
import os
from contextlib import nullcontext
from dataclasses import asdict, dataclass

import torch
from torch import nn
from torch.nn import functional as F

TEXT = "the quick brown fox jumps over the lazy dog. " * 40


@dataclass
class Config:
    vocabulary: int
    context: int = 16
    width: int = 32
    heads: int = 4
    layers: int = 2
    dropout: float = 0.05


class Block(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config.width
        self.config = config
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.projection = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(config.dropout)
        )

    def forward(self, x):
        batch, length, width = x.size()
        q, k, v = (
            part.view(batch, length, self.config.heads, -1).transpose(1, 2)
            for part in self.qkv(self.norm1(x)).split(width, dim=2)
        )
        dropout = self.config.dropout if self.training else 0
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=True)
        x = x + self.projection(y.transpose(1, 2).contiguous().view(batch, length, width))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.body = nn.ModuleDict(
            {
                "tokens": nn.Embedding(config.vocabulary, config.width),
                "places": nn.Embedding(config.context, config.width),
                "blocks": nn.ModuleList([Block(config) for _ in range(config.layers)]),
                "norm": nn.LayerNorm(config.width),
            }
        )
        self.head = nn.Linear(config.width, config.vocabulary, bias=False)
        self.body.tokens.weight = self.head.weight
        self.apply(self._initialise)

    def _initialise(self, module):
        if isinstance(module, nn.Linear | nn.Embedding):
            torch.nn.init.normal_(module.weight, mean=0.0, std=0.05)

    def forward(self, ids):
        x = self.body.tokens(ids) + self.body.places(torch.arange(ids.size(1), device=ids.device))
        for block in self.body.blocks:
            x = block(x)
        return self.head(self.body.norm(x))

    @torch.no_grad()
    def generate(self, ids, count, top_k=1):
        for _ in range(count):
            logits = self(ids[:, -self.config.context :])[:, -1, :]
            logits[logits < torch.topk(logits, top_k).values[:, [-1]]] = -float("inf")
            ids = torch.cat((ids, torch.multinomial(F.softmax(logits, dim=-1), num_samples=1)), dim=1)
        return ids


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--checkpoint", default="gpt.pt")
    args = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(1)
    torch.cuda.manual_seed(1)
    torch.backends.cudnn.allow_tf32 = True
    precision = nullcontext() if device == "cpu" else torch.amp.autocast(device, dtype=torch.float16)
    scaler = torch.amp.GradScaler(enabled=device == "cuda")
    characters = sorted(set(TEXT))
    data = torch.tensor([characters.index(character) for character in TEXT], dtype=torch.long)

    saved = torch.load(args.checkpoint, map_location=device) if os.path.exists(args.checkpoint) else None
    config = Config(**saved["config"]) if saved else Config(len(characters))
    model = GPT(config).to(device)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
        {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, 0.55 + 0.45 * math.cos(math.pi * step / 100))
    )
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "scaler": scaler}
    if saved:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        torch.set_rng_state(saved["random"])

    for step in range(saved["step"] if saved else 0, args.steps):
        starts = torch.randint(len(data) - config.context - 1, (16,))
        window = torch.stack([data[i : i + config.context + 1] for i in starts]).to(device, non_blocking=True)
        with precision:
            logits = model(window[:, :-1])
            loss = F.cross_entropy(logits.view(-1, logits.size(-1)), window[:, 1:].reshape(-1))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)
        schedule.step()
        print(f"step {step} loss {loss.item():.7f}")

    progress = {"config": asdict(config), "step": args.steps, "random": torch.get_rng_state()}
    torch.save(progress | {name: part.state_dict() for name, part in parts.items()}, args.checkpoint)
    sample = model.eval().generate(data[None, :9].to(device), 34)
    print("".join(characters[i] for i in sample[0].tolist()))


if __name__ == "__main__":
    main()
