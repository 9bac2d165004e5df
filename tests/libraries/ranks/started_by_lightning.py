import sys

import lightning
import torch

import problem


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = problem.new_model()

    def train_dataloader(self):
        rows = torch.utils.data.TensorDataset(problem.X, problem.Y)
        sampler = torch.utils.data.DistributedSampler(rows, shuffle=False)
        return torch.utils.data.DataLoader(rows, problem.STEP_ROWS // 2, sampler=sampler)

    def training_step(self, batch):
        return problem.loss(self.net, *batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), problem.RATE)


if __name__ == "__main__":
    model = Regression()
    lightning.Trainer(accelerator="cpu", devices=2, strategy=sys.argv[1], max_epochs=problem.EPOCHS).fit(
        model
    )
    problem.check(model.net)
    print("agrees")
