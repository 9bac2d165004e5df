import accelerate
import torch

import problem

flags = accelerate.DistributedDataParallelKwargs(find_unused_parameters=True)
accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2, kwargs_handlers=[flags])
model = problem.new_model()
optimizer = torch.optim.SGD(model.parameters(), problem.RATE)
model, optimizer, loader = accelerator.prepare(model, optimizer, problem.loader(2))
for _ in range(problem.EPOCHS):
    for x, y in loader:
        with accelerator.accumulate(model):
            accelerator.backward(problem.loss(model, x, y))
            optimizer.step()
            optimizer.zero_grad()
accelerator.save_state("state")
accelerator.wait_for_everyone()
torch.nn.init.zeros_(next(model.parameters()))
accelerator.load_state("state")
problem.check(accelerator.unwrap_model(model))
torch.testing.assert_close(torch.cat([accelerator.gather_for_metrics(y) for _, y in loader]), problem.Y)
print(f"agrees on {accelerator.num_processes}")
