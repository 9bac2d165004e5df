import lightning
import torch
import torchmetrics

import problem


class Regression(lightning.LightningModule):
    def __init__(self, is_automatic=True):
        super().__init__()
        self.net, self.error = problem.new_model(), torchmetrics.MeanSquaredError()
        self.automatic_optimization = is_automatic

    def train_dataloader(self):
        plain = problem.loader(self.trainer.accumulate_grad_batches)
        rows = range(self.global_rank, len(problem.X), problem.RANKS)  # Lightning's own sampler would shuffle
        return torch.utils.data.DataLoader(plain.dataset, plain.batch_size, sampler=rows)

    def training_step(self, batch):
        loss = problem.loss(self.net, *batch)
        if not self.automatic_optimization:
            self.optimizers().zero_grad()
            self.manual_backward(loss)
            self.optimizers().step()
        return loss

    def test_step(self, batch):
        self.error(self.net(batch[0]), batch[1])
        self.log_dict({"metric": self.error, "loss": problem.loss(self.net, *batch)}, sync_dist=True)
        assert self.all_gather(torch.tensor(self.global_rank)).flatten().tolist() == list(
            range(problem.RANKS)
        )

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), problem.RATE)


def new_trainer(**options):
    strategy = "ddp" if problem.RANKS > 1 else "auto"
    return lightning.Trainer(
        accelerator="cpu",
        devices=problem.RANKS,
        strategy=strategy,
        logger=False,
        enable_progress_bar=False,
        **options,
    )


for is_automatic in (True, False):
    options = {
        "accumulate_grad_batches": 2 if is_automatic else 1,
        "use_distributed_sampler": False,
        "enable_checkpointing": False,
    }
    first = new_trainer(max_epochs=1, **options)
    first.fit(Regression(is_automatic))
    first.save_checkpoint("half.ckpt")
    model = Regression(is_automatic)
    new_trainer(max_epochs=problem.EPOCHS, **options).fit(model, ckpt_path="half.ckpt")
    problem.check(model.net)

(found,) = new_trainer().test(model, problem.loader(1), verbose=False)
whole = problem.loss(model.net, problem.X, problem.Y).item()
torch.testing.assert_close(found, {"metric": whole, "loss": whole}, atol=1e-5, rtol=0)
print(f"agrees on {first.world_size}")
