"""`tapegrad run` in the place of torchrun."""

import pytest

SCRIPT = """
    import os, sys, torch, torch.distributed as dist
    from torch.distributed.elastic.multiprocessing.errors import record

    @record
    def main():
        place = [os.environ[name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_PORT")]
        dist.init_process_group("gloo", init_method="env://")
        total = torch.tensor(dist.get_rank() + 1)
        dist.all_reduce(total)
        assert dist.is_torchelastic_launched()
        open(f"rank{place[0]}", "w").write(" ".join([*place, str(total.item()), *sys.argv[1:]]))

    main()
"""


@pytest.mark.parametrize(
    ("words", "size"),
    [
        ("--nproc-per-node 2 --master-port 123 job.py", 2),
        ("-m torch.distributed.run --nnodes=1 --nproc_per_node=2 --master_port=123 -m job", 2),
        ("--standalone --master-port=123 job.py", 1),
    ],
)
def test_each_rank_knows_its_place(folder, launch, words, size):
    home = folder({"job.py": SCRIPT})
    code, _, errors = launch(*words.split(), "--nnodes", ":", "a b")
    assert code == 0, errors
    assert [path.read_text() for path in sorted(home.glob("rank*"))] == [
        f"{rank} {rank} {size} 123 {2 * size - 1} --nnodes : a b" for rank in range(size)
    ]


@pytest.mark.parametrize(
    ("ending", "message"), [("1 / 0", "ZeroDivisionError"), ("exit('bad flag')", "bad flag")]
)
def test_a_rank_that_fails_before_it_joins_ends_the_job(launch, ending, message):
    program = f"import os, time; {ending} if os.environ['RANK'] == '1' else time.sleep(600)"
    code, _, errors = launch("--nproc-per-node", 2, "-c", program)
    assert code != 0 and message in errors


@pytest.mark.parametrize(
    "words", ["--nproc-per-node 0 a.py", "--nnodes 2 a.py", "--max-restarts 1 a.py", "--nproc-per-node"]
)
def test_bad_flags_take_one_line(launch, words):
    code, _, errors = launch(*words.split())
    assert code == 2 and errors.startswith(f"tapegrad run: {words.split()[0]} ") and errors.count("\n") == 1
