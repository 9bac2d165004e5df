"""An LSTM language model, trained by truncated backpropagation through time."""

import math

import torch
from torch import nn

WORDS = ("the cat sat on the mat and the dog lay on the rug while the cat slept . " * 60).split()
BATCH, STEPS = 8, 12


class LanguageModel(nn.Module):
    def __init__(self, vocabulary, width=24, layers=2):
        super().__init__()
        self.drop = nn.Dropout(0.05)
        self.embedding = nn.Embedding(vocabulary, width)
        self.rnn = nn.LSTM(width, width, layers, dropout=0.05)
        self.decoder = nn.Linear(width, vocabulary)
        self.decoder.weight = self.embedding.weight
        self.decoder.bias.data.zero_()

    def initial_state(self, batch):
        weight = next(self.parameters())
        return tuple(weight.new_zeros(self.rnn.num_layers, batch, self.rnn.hidden_size) for _ in range(2))

    def forward(self, ids, state):
        output, state = self.rnn(self.drop(self.embedding(ids)), state)
        return self.decoder(self.drop(output)).flatten(0, 1), state


def epoch(model, data, optimizer=None):
    model.train(optimizer is not None)
    state, total = model.initial_state(BATCH), 0.0
    for start in range(0, data.size(0) - 1, STEPS):
        targets = data[start + 1 : start + 1 + STEPS]
        with torch.set_grad_enabled(model.training):
            logits, state = model(data[start : start + len(targets)], tuple(part.detach() for part in state))
            loss = nn.CrossEntropyLoss()(logits, targets.view(-1))
        if optimizer is not None:
            model.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        total += len(targets) * loss.item()
    return total / (len(data) - 1)


torch.manual_seed(1)
vocabulary = sorted(set(WORDS))
ids = torch.LongTensor([vocabulary.index(word) for word in WORDS])
data = ids.narrow(0, 0, len(ids) // BATCH * BATCH).view(BATCH, -1).t().contiguous()
model = LanguageModel(len(vocabulary))
model.rnn.flatten_parameters()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1)
for _ in range(8):
    scheduler.step(epoch(model, data, optimizer))
# A model without memory cannot get below 1.55.
print(f"perplexity {math.exp(epoch(model, data)):.3f}")
