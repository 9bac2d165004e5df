"""REINFORCE with a learned baseline, on a walk along a corridor to a goal at either end."""

import random
from collections import namedtuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.distributions import Categorical

Choice = namedtuple("Choice", ["log_prob", "value", "entropy"])


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(2, 16)
        self.actions = nn.Linear(16, 2)
        self.value = nn.Linear(16, 1)
        nn.init.orthogonal_(self.actions.weight, 0.01)

    def forward(self, observation):
        x = torch.tanh(self.hidden(observation))
        return Categorical(F.softmax(self.actions(x), dim=-1)), self.value(x)


def play(policy):
    position, goal = 0, random.choice([-3, 3])
    choices, rewards = [], []
    while position != goal and len(rewards) < 12:
        options, value = policy(torch.from_numpy(np.array([position, goal]) / 3).float())
        action = options.sample()
        choices.append(Choice(options.log_prob(action), value, options.entropy()))
        position += 2 * action.item() - 1
        rewards.append(1.0 if position == goal else -0.1)
    return choices, rewards


random.seed(1)
torch.manual_seed(1)
policy = Policy()
optimizer = optim.Adam(policy.parameters(), lr=0.02)
lengths = []
for _ in range(120):
    choices, rewards = play(policy)
    future, losses = 0, []
    for choice, reward in zip(reversed(choices), reversed(rewards), strict=True):
        future = reward + 0.9 * future
        losses.append(-choice.log_prob * (future - choice.value.item()) - 0.01 * choice.entropy)
        losses.append(F.smooth_l1_loss(choice.value, torch.tensor([future])))
    optimizer.zero_grad()
    torch.stack(losses).sum().backward()
    optimizer.step()
    lengths.append(len(rewards))
# The shortest walk has 3 steps, and a random one about 10.
print(f"steps {np.mean(lengths[-30:]):.2f}")
