"""A convolutional network that tells noisy bars, columns and squares apart."""

import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset, random_split


class Shapes(Dataset):
    def __init__(self, count):
        self.labels = torch.randint(3, (count,))
        self.images = 0.2 * torch.randn(count, 1, 12, 12)
        for image, label in zip(self.images, self.labels, strict=True):
            height, width = [(1, 6), (6, 1), (3, 3)][label]
            top, left = torch.randint(6, (2,)).tolist()
            image[0, top : top + height, left : left + width] += 1

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index], int(self.labels[index])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.Conv2d(8, 16, 3, stride=2, padding=1),
            nn.Dropout2d(0.05),
        )
        self.classifier = nn.Linear(16, 3)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x):
        x = F.adaptive_avg_pool2d(F.relu(self.features(x)), 1)
        return F.log_softmax(self.classifier(torch.flatten(x, 1)), dim=1)


def main():
    torch.manual_seed(1)
    device = (
        torch.accelerator.current_accelerator() if torch.accelerator.is_available() else torch.device("cpu")
    )
    train_set, test_set = random_split(Shapes(600), [0.8, 0.2], generator=torch.Generator().manual_seed(2))
    train_loader = DataLoader(train_set, batch_size=32, shuffle=True, pin_memory=torch.cuda.is_available())
    model = Net().to(device)
    optimizer = optim.Adam(model.parameters(), lr=0.02)
    scheduler = StepLR(optimizer, step_size=2, gamma=0.7)
    for _ in range(6):
        for images, labels in train_loader:
            optimizer.zero_grad()
            F.nll_loss(model(images.to(device)), labels.to(device)).backward()
            optimizer.step()
        scheduler.step()

    torch.save(model.state_dict(), "cnn.pt")
    model = Net().to(device).eval()
    model.load_state_dict(torch.load("cnn.pt", weights_only=True))
    correct = 0
    with torch.no_grad():
        for images, labels in DataLoader(test_set, batch_size=50, num_workers=1):
            guesses = model(images.to(device)).argmax(dim=1, keepdim=True).cpu()
            correct += guesses.eq(labels.view_as(guesses)).sum().item()
    print(f"accuracy {correct / len(test_set):.3f}")


if __name__ == "__main__":
    main()
