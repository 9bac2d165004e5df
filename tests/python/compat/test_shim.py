"""The distribution in torch-shim/. Nothing here downloads."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

SHIM = Path(__file__).parents[3] / "torch-shim"


def install(folder):
    command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        folder / "bin" / "python",
        "install",
        "--no-index",
        "--no-deps",
        SHIM,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def new_environment(folder):
    """Returns its folder of packages."""
    venv.create(folder, symlinks=True)
    return Path(sysconfig.get_path("purelib", "posix_prefix", {"base": folder}))


def test_plain_python_gets_tapegrad(tmp_path, folder, launch):
    packages = new_environment(tmp_path / "env")
    done = install(tmp_path / "env")
    assert done.returncode == 0, done.stderr
    program = f"""
        import sys; sys.path.insert(0, {str(packages)!r})
        from importlib import metadata
        version, summary = metadata.version("torch"), metadata.metadata("torch")["Summary"]
        import torch.nn.functional as F, torch, tapegrad
        assert torch.Tensor is tapegrad.Var and F.relu(torch.tensor(-1)) == 0
        assert version == str(torch.__version__) and summary.startswith("Not PyTorch")
    """
    folder({"script.py": program})
    assert launch("script.py", plain=True) == (0, "", "")
    assert (tmp_path / "env" / "bin" / "torchrun").exists()
    assert install(tmp_path / "env").returncode == 0  # it may replace itself


def test_it_refuses_to_replace_pytorch(tmp_path):
    packages = new_environment(tmp_path)
    (packages / "torch").mkdir()
    (packages / "torch" / "__init__.py").write_text("raise SystemExit('it need not be imported')")
    done = install(tmp_path)
    assert done.returncode != 0 and "PyTorch is installed at" in done.stdout + done.stderr
    assert [path.name for path in packages.iterdir()] == ["torch"]
