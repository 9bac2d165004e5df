def test_products_are_counted_by_module_and_in_backward(passes):
    passes("""
        import torch
        from torch import nn
        from torch.utils.flop_counter import FlopCounterMode

        model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.ReLU(), nn.Linear(8, 5))
        convolution, linear = 2 * (4 * 8) * (2 * 3), 2 * (4 * 5) * 8
        with FlopCounterMode(display=False) as counter:
            y = model(torch.ones(1, 2, 10))
            assert counter.get_total_flops() == convolution + linear
            y.sum().backward()
        counts = {name: sum(parts.values()) for name, parts in counter.get_flop_counts().items()}
        assert (counts["Sequential.0"], counts["Sequential.2"]) == (2 * convolution, 3 * linear), counts
        x, attention = torch.ones(3, 1, 4), nn.MultiheadAttention(4, 2)
        with counter:
            attention(x, x, x)
            x @ torch.ones(4, 7)
        assert counter.get_total_flops() == 2 * (4 * 3 * 4 * 4 + 2 * 3 * 3 * 4 + 3 * 4 * 7), counter.get_flop_counts()
    """)
