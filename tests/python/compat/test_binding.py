"""What `import torch` gives. Each test has a process of its own, since the binding cannot be undone."""


def test_every_spelling_of_an_import_gives_tapegrads_objects(passes):
    passes("""
        import importlib.util, pickle
        import tapegrad as tg
        import torch.nn.functional as F
        import torch.nn.utils.weight_norm
        from torch import Tensor, nn, optim
        from torch.autograd.grad_mode import no_grad
        from torch.nn import *
        from torch.nn.modules.activation import MultiheadAttention
        from torch.nn.modules.batchnorm import BatchNorm2d, _BatchNorm
        from torch.nn.modules.linear import Linear
        from torch.nn.modules.utils import _pair
        from torch.nn.parallel import DataParallel, DistributedDataParallel
        from torch.nn.parameter import Parameter
        from torch.optim.adamw import AdamW
        from torch.optim.lr_scheduler import _LRScheduler
        from torch.utils.data.dataloader import DataLoader, default_collate
        from torch.utils.data.distributed import DistributedSampler

        assert (Tensor, no_grad, F.relu, _pair(2)) == (tg.Var, tg.no_grad, tg.nn.functional.relu, (2, 2))
        assert (Linear, Tanh, AdamW) == (tg.nn.Linear, tg.nn.Tanh, tg.optim.AdamW) and issubclass(BatchNorm2d, _BatchNorm)
        assert torch.nn is nn and nn.functional is F and nn.utils.weight_norm is tg.nn.utils.weight_norm
        assert torch.distributions.multivariate_normal.MultivariateNormal is tg.distributions.MultivariateNormal
        assert torch.utils.data.sampler.RandomSampler is tg.utils.data.RandomSampler and "zeros" in dir(torch)
        assert importlib.util.find_spec("torch") and pickle.loads(pickle.dumps(F)) is F
        assert not hasattr(tg, "jit") and not hasattr(F, "Linear") and not hasattr(torch.amp, "functools")
        F.linear = lambda *args: "patched"
        assert Linear(1, 1)(None) == "patched"
    """)


def test_every_file_is_a_module_and_no_other_is_made_up(passes):
    passes("""
        import importlib, pathlib, pickle, pytest
        import tapegrad as tg
        import torch

        root = pathlib.Path(tg.compat.__file__).parent
        for file in (root / "torch").rglob("*.py"):
            name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            module = importlib.import_module(name)
            for member in getattr(importlib.import_module("tapegrad.compat." + name), "__all__", ()):
                getattr(module, member)
        for name in ("torch.nn.modules.conv2d", "torch.optim.lr_scheduler.steplr", "torch.cpu._idle"):
            with pytest.raises(ModuleNotFoundError):
                importlib.import_module(name)
        with pytest.raises(RuntimeError, match=r"torch.xpu.set_device: tapegrad has no such device"):
            torch.xpu.set_device(0)

        for former, value in [
            ("tapegrad.compat._torch.cuda.amp GradScaler", torch.cuda.amp.GradScaler),
            ("tapegrad.compat._torch.torch_version TorchVersion", type(torch.__version__)),
            ("tapegrad.nn._older relu_", torch.relu_),
        ]:
            assert pickle.loads(f"c{former} .".replace(" ", chr(10)).encode()) is value
    """)


def test_a_name_that_we_lack_points_to_the_differences(passes, launch):
    passes("""
        import torch

        for code, kind, name in [
            ("torch.absent", AttributeError, "torch.absent"),
            ("torch.nn.functional.absent", AttributeError, "torch.nn.functional.absent"),
            ("torch.backends.cudnn.absent", AttributeError, "torch.backends.cudnn.absent"),
            ("torch.ones(1).dequantize()", AttributeError, "torch.Tensor.dequantize"),
            ("import torch.lacking.passes", ModuleNotFoundError, "torch.lacking"),
            ("from torch.nn import Absent", ImportError, "torch.nn.Absent"),
            ("from torch.nn.init import absent", ImportError, "torch.nn.init.absent"),
        ]:
            try:
                exec(code)
            except kind as error:
                assert f"tapegrad has no {name}; `torch` here is tapegrad" in str(error), error
            else:
                raise SystemExit(code)
    """)
    code, _, errors = launch("-c", "import torch; torch.ones(1).absent()")
    assert code == 1 and "not all of it" in errors.splitlines()[-1]


def test_install_comes_before_an_installed_pytorch_but_not_after_its_import(folder, launch):
    folder({"torch/__init__.py": "", "torch/fx.py": ""})
    bound = "import tapegrad as tg; tg.compat.install(); tg.compat.install(); import torch; print(torch.Tensor is tg.Var)"
    assert launch("-c", bound, plain=True) == (0, "True\n", "")
    assert "tapegrad has no torch.lacking" in launch("-c", "import torch.lacking")[2]
    assert (
        "RuntimeError: install: PyTorch is already imported"
        in launch("-c", "import torch;" + bound, plain=True)[2]
    )


def test_libraries_that_look_for_pytorch_keep_working(passes):
    passes("""
        import torch
        import scipy.special, scipy.stats
        from matplotlib.figure import Figure
        from sklearn.linear_model import LinearRegression
        from sklearn.metrics import accuracy_score

        x = torch.arange(4.0)
        assert abs(LinearRegression().fit(x[:, None], 2 * x).coef_[0] - 2) < 1e-5
        assert accuracy_score(x.long(), torch.zeros(4, dtype=torch.long)) == 0.25
        assert abs(scipy.stats.pearsonr(x, -x)[0] + 1) < 1e-5 and scipy.special.softmax(x).argmax() == 3
        axes = Figure().subplots()
        assert axes.plot(x, x * x)[0].get_ydata()[3] == 9 and axes.hist(x, 2)[0].tolist() == [2, 2]
    """)


def test_tensorboard_takes_tensors(passes, tmp_path):
    passes("""
        import pathlib
        import torch
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(log_dir=pathlib.Path("logs")) as writer:
            writer.add_scalar("the loss", torch.ones((), requires_grad=True), torch.tensor(1), new_style=True)
            writer.add_scalars("pair", {"first": torch.ones(1)}, 1)
            writer.add_histogram("the weights", torch.nn.Linear(3, 3).bfloat16().weight)
            writer.add_image("the image", img_tensor=torch.rand(3, 4, 4))
            writer.add_hparams({"rate": 0.1, "seed": None}, {"score": torch.tensor(1.0)}, run_name="trial")
            assert writer.log_dir == "logs"
    """)
    events = b"".join(path.read_bytes() for path in (tmp_path / "logs").rglob("events.*"))
    assert all(tag in events for tag in (b"the loss", b"the weights", b"the image", b"pair", b"score"))


def events_in(folder):
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    data = b"".join(path.read_bytes() for path in sorted(folder.glob("events.*")))
    while data:
        size = int.from_bytes(data[:8], "little")
        record, checksum, data = data[12 : 12 + size], data[12 + size : 16 + size], data[16 + size :]
        assert masked_crc32c(record).to_bytes(4, "little") == checksum
        yield Event.FromString(record)


def test_tensorboard_loses_no_event(passes, tmp_path):
    passes("""
        import os
        from torch.utils.tensorboard import SummaryWriter

        for step in range(3):
            SummaryWriter("logs").add_scalar("p(x<0)", 1, step)
        writer = SummaryWriter("logs", purge_step=3)
        for step in (3, 4):
            writer.add_scalar("p(x>0)", 1, step)
            writer.add_scalars("pair", {"first": 1}, step)
            writer.close()
        writer.add_hparams({"rate": 1}, {"score": 1}, run_name="trial")
        os._exit(0)
    """)

    def curves(folder):
        return [(value.tag, event.step) for event in events_in(folder) for value in event.summary.value]

    assert curves(tmp_path / "logs") == [("p(x<0)" if step < 3 else "p(x>0)", step) for step in range(5)]
    assert curves(tmp_path / "logs/pair/first") == [("pair", 3), ("pair", 4)]
    assert ("score", 0) in curves(tmp_path / "logs/trial")
    assert sum(event.HasField("session_log") for event in events_in(tmp_path / "logs")) == 1


def test_what_jit_gives_has_a_mode_of_its_own(passes):
    passes("""
        import copy
        import torch
        from torch import nn

        def drops(module):
            return not torch.equal(module(torch.ones(200)), module(torch.ones(200)))

        model = nn.Sequential(nn.Linear(200, 200), nn.Sequential(nn.Dropout())).eval()
        example = torch.ones(200)
        traced, method = torch.jit.trace(model, example), torch.jit.trace(model.forward, example)
        scripted = torch.jit.script(model)
        frozen = torch.jit.freeze(scripted)
        assert drops(model.train()) and not any(map(drops, (traced, method, scripted, frozen)))
        assert not drops(nn.Sequential(traced).train()) and not drops(copy.deepcopy(traced).train())
        assert drops(torch.jit.trace(model, example, check_trace=False).eval()) and drops(model)
        model.eval()
        assert drops(scripted.train()) and not drops(model)

        before = model(example)
        nn.init.zeros_(model[0].weight)
        assert torch.equal(traced(example), model(example)) and torch.equal(frozen(example), before)
    """)


def test_tensorboard_names_its_extra(launch):
    errors = launch("-c", "import sys; sys.modules['tensorboardX'] = None; import torch.utils.tensorboard")[2]
    assert "pip install tensorboardX" in errors


def test_what_needs_a_gpu_or_would_lose_a_step_is_refused(passes):
    passes("""
        import os, pytest, torch

        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        for code in ["cuda.current_device()", "cuda.set_device(0)", "cuda.FloatTensor(1)", "set_default_device('cuda')"]:
            with pytest.raises(RuntimeError, match="driver|extra|GPU"):
                eval("torch." + code)
        scaler, weight = torch.amp.GradScaler("cpu"), torch.ones(1, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=1)
        with pytest.raises(RuntimeError, match="call step"):
            scaler.update()
        scaler.scale(weight).backward()
        scaler.step(optimizer)
        for again in (scaler.unscale_, scaler.step):
            with pytest.raises(RuntimeError, match="call update"):
                again(optimizer)
        assert weight.pin_memory() == 0
    """)


def test_subclasses_and_modes_have_pytorchs_names(passes):
    passes("""
        import io, numpy as np, torch
        from torch.overrides import TorchFunctionMode

        class Quiet(torch.Tensor):
            __torch_function__ = torch._C._disabled_torch_function_impl

        class Unwrapping(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                with torch._C.DisableTorchFunctionSubclass():
                    result = func(*args, **(kwargs or {}))
                return result.as_subclass(cls) if func in {torch.Tensor.clone, torch.sin} else result

        class Doubles(TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                return func(*args, **kwargs, dtype=torch.float64)

        x = Unwrapping(np.ones(2))
        assert type(x.clone()) is type(torch.sin(x)) is Unwrapping and x.dtype is torch.float32
        assert type(x + 1) is type(Quiet([1]) + 1) is torch.Tensor
        with Doubles():
            ones = torch.ones(1)
        assert ones.dtype is torch.float64

        class Image(torch.Tensor):
            pass

        file = io.BytesIO()
        torch.save(torch.nn.Parameter(Image([1, 2])), file)
        weight = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        assert type(weight) is Image and isinstance(weight, torch.nn.Parameter) and weight.tolist() == [1, 2]
    """)
