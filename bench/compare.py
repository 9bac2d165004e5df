"""Times whole training steps in tapegrad and in PyTorch, side by side.

    compare.py                       every workload
    compare.py gpt mlp --rounds 41   some of them, over more rounds
    compare.py gpt:width=96,heads=3  a workload at another size
    compare.py --ours replay         the whole step under tapegrad.replay
    compare.py --ours bf16 --peer bf16 gpt_medium
    compare.py --ours bf16 --peer ours   against tapegrad's own eager float32
    compare.py --ours high --peer ours   after set_float32_matmul_precision("high"); or medium, or replay+high
    compare.py --ours replay --peer onnx resnet:train=False,depth=50   inference, against ONNX Runtime

"speed" is the median over the rounds of the peer's time divided by ours. "of sgemm" is our rate as a share
of NumPy's on a 1024-cubed float32 product in the same round. "memory" compares peak resident sizes.
"""

import argparse

from contest import BUILDERS, Entrant, run

# Holds every library, and the BLAS and oneDNN inside them, to AVX2.
AVX2 = {
    "TAPEGRAD_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("specs", nargs="*", default=list(BUILDERS))
    parser.add_argument(
        "--ours", choices=["eager", "replay", "bf16", "high", "medium", "replay+high"], default="eager"
    )
    parser.add_argument(
        "--peer", choices=["eager", "compile", "bf16", "high", "medium", "onnx", "ours"], default="eager"
    )
    parser.add_argument("--avx2", action="store_true", help="hold all sides to AVX2")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    peer_side = ("tapegrad", "eager") if arguments.peer == "ours" else ("torch", arguments.peer)
    sides = (("tapegrad", arguments.ours), peer_side, ("numpy", "sgemm"))
    entrants = [Entrant(*side, AVX2 if arguments.avx2 else {}) for side in sides]
    print(f"{'workload':40}{'ours ms':>10}{'peer ms':>10}{'speed':>9}{'of sgemm':>10}{'memory':>8}")
    for spec in arguments.specs:
        ours, peer, sgemm = run(spec, entrants, arguments.rounds)
        share = f"{ours.share_of(sgemm):.0%}" if ours.flops else "-"
        print(
            f"{spec:40}{ours.ms:10.3f}{peer.ms:10.3f}{ours.speed_against(peer):8.2f}x{share:>10}"
            f"{ours.peak / peer.peak:7.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
