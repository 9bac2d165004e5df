"""`tapegrad run` against the interpreter itself."""

import os
import py_compile
import zipfile

import pytest

from tapegrad.cli import main

REPORT = """
    import atexit, pickle, sys, __main__

    class Config:
        size: int

    print(sys.argv, sys.path, __name__, __package__, __spec__ and __spec__.name, globals().get("__file__"))
    print(sorted(globals()), type(__builtins__), getattr(__loader__, "path", None), Config.__annotations__)
    atexit.register(lambda: print(vars(__main__) is globals(), type(pickle.loads(pickle.dumps(Config()))) is Config))
"""


@pytest.mark.parametrize(
    "words",
    [
        ["app/report.py", "--help", "-m", "", "a b"],
        ["--", "./link.py"],
        ["-m", "app.report", "-x"],
        ["-mapp"],
        ["app", "1"],
        ["app.zip"],
        ["report.pyc"],
        ["-c", "if 1:" + REPORT, "--flag"],
        ["-", "x"],
    ],
    ids=lambda words: words[0],
)
def test_a_program_sees_what_it_does_under_python(words, folder, launch):
    root = folder({"app/report.py": REPORT, "app/__main__.py": REPORT})
    (root / "link.py").symlink_to(root / "app" / "report.py")
    py_compile.compile(root / "app" / "report.py", root / "report.pyc")
    with zipfile.ZipFile(root / "app.zip", "w") as archive:
        archive.write(root / "app" / "__main__.py", "__main__.py")
    ours, theirs = (launch(*words, plain=plain, input="if 1:" + REPORT) for plain in (False, True))
    assert ours == theirs and ours[0] == 0


@pytest.mark.parametrize(
    "text",
    [
        "def fail():\n    raise ValueError('no') from KeyError(1)\nfail()",
        "x = (",
        "import sys; sys.exit(3)",
        "raise SystemExit('a message')",
        "raise KeyboardInterrupt",
        "import sys; sys.excepthook = lambda kind, *_: print(kind); raise OSError",
    ],
)
def test_a_program_ends_as_it_does_under_python(text, folder, launch):
    folder({"script.py": text})
    ours = launch("script.py")
    assert ours == launch("script.py", plain=True) and ours[0] != 0


def test_what_cannot_be_run_is_one_line(launch):
    for words, code, message in [
        ([], 2, "expected a script"),
        (["absent.py"], 2, "can't open file"),
        (["-m"], 2, "-m needs an argument"),
        (["-u", "x.py"], 2, "python -u -m tapegrad run"),
        (["-m", "absent"], 1, "No module named absent"),
    ]:
        result = launch(*words)
        assert result[:2] == (code, "") and message in result[2] and result[2].count("\n") == 1


def test_a_launch_by_mpi_looks_like_one_by_torchrun(launch):
    program = "import os; print(*map(os.getenv, ['RANK', 'WORLD_SIZE', 'LOCAL_RANK']))"
    for size, printed in [("4", "3 4 1\n"), ("1", "None None None\n")]:
        variables = {"PMI_SIZE": size, "PMI_RANK": "3", "MPI_LOCALRANKID": "1"}
        assert launch("-c", program, env=os.environ | variables)[1] == printed


def test_help(capsys):
    assert main(["run", "--help"]) == 0 and "-m MODULE" in capsys.readouterr().out


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_are_bound_and_share_memory(method, passes):
    script = """
        import importlib.metadata, sys
        assert sys.argv[1:] != ["spawn"] or "tapegrad" in importlib.metadata.version("torch")
        import torch
        import torch.multiprocessing as mp

        class Net(torch.nn.Linear):
            pass

        def work(rank, net, row, private, queue):
            with torch.no_grad():
                net.weight[rank] = rank + 1
            row[rank] = private[rank] = 7
            queue.put((torch.Tensor is sys.modules["tapegrad"].Var, torch.tensor(rank), net.weight.is_shared()))

        if __name__ == "__main__":
            net, table, private = Net(1, 2).share_memory(), torch.zeros(2, 2).share_memory_(), torch.zeros(2)
            queue = mp.get_context(sys.argv[1]).SimpleQueue()
            mp.start_processes(work, (net, table[:, 1], private, queue), 2, start_method=sys.argv[1])
            assert sorted([queue.get(), queue.get()]) == [(True, 0, True), (True, 1, True)]
            print(net.weight.tolist(), table.tolist(), private.tolist(), private.is_shared())
    """
    unsent_or_sent = "[0.0, 0.0] False" if method == "fork" else "[7.0, 7.0] True"
    assert passes(script, method) == f"[[1.0], [2.0]] [[0.0, 7.0], [0.0, 7.0]] {unsent_or_sent}"


def test_a_child_fills_in_a_tensor_from_a_queue(passes):
    script = """
        import torch
        import torch.multiprocessing as mp

        def work(queue):
            queue.get().fill_(3)

        if __name__ == "__main__":
            queue, table = mp.Queue(), torch.zeros(2, 2)
            child = mp.Process(target=work, args=(queue,))
            child.start()
            queue.put(table[1])
            child.join()
            print(table.tolist())
    """
    assert passes(script) == "[[0.0, 0.0], [3.0, 3.0]]"


def test_the_older_spellings_of_sparse_tensors(passes):
    script = """
        import torch

        values = torch.ones(2, requires_grad=True)
        edges = torch.sparse.FloatTensor(torch.LongTensor([[0, 1], [1, 0]]), values, torch.Size([2, 2]))
        torch.spmm(edges, torch.eye(2)).sum().backward()
        starts = torch._convert_indices_from_coo_to_csr(torch.tensor([0, 0, 2]), 4)
        assert starts.tolist() == [0, 2, 2, 3, 3]
        assert torch._convert_indices_from_csr_to_coo(starts, torch.arange(3)).tolist() == [[0, 0, 2], [0, 1, 2]]
        print(edges.type(), edges.layout, isinstance(edges, torch.sparse.FloatTensor), values.grad.tolist())
    """
    assert passes(script) == "torch.sparse.FloatTensor torch.sparse_coo True [1.0, 1.0]"


def test_a_failing_child_ends_the_others(passes):
    script = """
        import os, time
        import torch.multiprocessing as mp

        def work(rank, fail):
            fail() if rank else time.sleep(1000)

        for fail, kind, text in [
            (lambda: {}["long" * 50000], mp.ProcessRaisedException, "KeyError"),
            (lambda: os._exit(3), mp.ProcessExitedException, "code 3"),
        ]:
            try:
                mp.spawn(work, (fail,), 2, start_method="fork")
            except kind as error:
                print(text in str(error), mp.active_children())
    """
    assert passes(script) == "True []\nTrue []"
