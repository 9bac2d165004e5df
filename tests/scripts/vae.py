"""A variational autoencoder of four noisy binary patterns."""

import torch
import torch.utils.data
from torch import nn, optim
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F


class VAE(nn.Module):
    def __init__(self, pixels=64, hidden=32, latent=2):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(pixels, hidden), nn.ELU(), nn.Linear(hidden, 2 * latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, pixels), nn.Sigmoid()
        )

    def forward(self, x):
        mean, log_variance = self.encoder(x).chunk(2, dim=-1)
        posterior = Normal(mean, torch.exp(0.5 * log_variance))
        return self.decoder(posterior.rsample()).view_as(x), posterior


torch.manual_seed(1)
patterns = (torch.rand(4, 8, 8) > 0.5).float()
images = torch.bernoulli(0.02 + 0.96 * patterns[torch.randint(4, (512,))])
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images), batch_size=64, shuffle=True)
model = VAE()
optimizer = optim.RMSprop(model.parameters(), lr=3e-3)
for _ in range(25):
    total = 0
    for (batch,) in loader:
        copies, posterior = model(batch)
        loss = (
            F.binary_cross_entropy(copies, batch, reduction="sum")
            + kl_divergence(posterior, Normal(0, 1)).sum()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()

with torch.inference_mode():
    samples = model.decoder(torch.randn(16, 2)).cpu().numpy()
assert samples.shape == (16, 64)
# Guessing each pixel costs 44 nats an image, and the data's entropy is about 7.7.
print(f"nats {total / len(loader.dataset):.3f}")
