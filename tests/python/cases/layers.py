from .table import Case, positive, real, unit


def convolution(name, x, w, arguments, kinds="f"):
    outputs = w[0] if "transpose" not in name else w[1] * (arguments[3] if len(arguments) > 3 else 1)
    rest = "".join(f", {argument}" for argument in arguments)
    return Case(
        f"F.{name}(x, w, b{rest})",
        f"layers.{name[:-2]}(x, w, b{rest})",
        x=real(*x),
        w=real(*w),
        b=real(outputs),
        kinds=kinds,
    )


def recurrent(mode, gates, steps=3):
    c = {"c": unit(2, 2)} if mode == "LSTM" else {}
    arguments = f"'{mode}', x, h, {'c' if c else None}, wi, wh, bi, bh"
    weights = {
        "wi": unit(2 * gates, 1),
        "wh": unit(2 * gates, 2),
        "bi": unit(2 * gates),
        "bh": unit(2 * gates),
    }
    return Case(
        f"tg._C._recur({arguments})",
        f"layers.recur({arguments})",
        x=real(steps, 2, 1),
        h=unit(2, 2),
        **c,
        **weights,
        peer=False,  # the modules are compared
    )


ROWS = [
    convolution("conv1d", (2, 2, 7), (3, 2, 3), (2, 1), kinds="fc"),
    convolution("conv2d", (2, 2, 3, 4), (3, 2, 2, 3), (1, 1)),
    convolution("conv2d", (1, 4, 5, 3), (2, 2, 2, 2), ((2, 1), (0, 2), (1, 2), 2)),
    convolution("conv2d", (2, 3, 3, 4), (3, 1, 2, 2), ((1, 2), 1, (2, 1), 3)),
    convolution("conv2d", (0, 2, 3, 3), (2, 2, 2, 2), ()),
    convolution("conv3d", (1, 2, 3, 2, 3), (2, 2, 2, 1, 2), ((1, 1, 2), (1, 0, 0))),
    convolution("conv_transpose1d", (2, 2, 3), (2, 3, 3), (2, 1, 1), kinds="fc"),
    convolution("conv_transpose2d", (2, 4, 2, 3), (4, 2, 2, 2), ((2, 1), (0, 1), (1, 1), 2, (1, 2))),
    convolution("conv_transpose2d", (1, 2, 2, 2), (2, 1, 3, 2), (3, 0, 2, 2)),
    convolution("conv_transpose3d", (1, 2, 2, 1, 2), (2, 2, 2, 2, 1), ((1, 2, 2),)),
    Case(
        "F.conv2d(x, w, padding='same', dilation=(1, 2)), F.conv2d(x, w, padding='valid')",
        "layers.conv(x[None], w, None, 1, ((0, 1), 2), (1, 2))[0], layers.conv(x[None], w)[0]",
        x=real(2, 3, 4),
        w=real(2, 2, 2, 3),
    ),
    Case("F.max_pool1d(x, 3, 2, 1, 2)", "layers.max_pool(x, layers.windows(9, 3, 2, 1, 2))", x=real(2, 9)),
    Case(
        "F.max_pool2d(x, (2, 3), 2, (0, 1), ceil_mode=True, return_indices=True)",
        "w = layers.windows(5, 2, 2, 0, 1, True), layers.windows(4, 3, 2, 1, 1, True)\n"
        "layers.max_pool(x, *w), layers.argmax_pool(x, *w)",
        x=real(1, 2, 5, 4),
    ),
    Case("F.max_pool2d(x, 2)", "x[..., :1, :1]", x=real(0, 2, 2, 3)),
    Case(
        "F.max_pool3d(x, 2, 1)",
        "layers.max_pool(x, *(layers.windows(n, 2, 1) for n in (2, 3, 3)))",
        x=real(2, 2, 3, 3),
    ),
    Case(
        "F.avg_pool1d(x, 3, 2, 1, True)",
        "layers.avg_pool(x, layers.windows(6, 3, 2, 1, 1, True))",
        x=real(2, 2, 6),
    ),
    Case(
        "F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.avg_pool2d(x, 3, 2, 1, divisor_override=5)",
        "w = layers.windows(4, 3, 2, 1), layers.windows(5, 3, 2, 1)\n"
        "layers.avg_pool(x, *w, pads=False), layers.avg_pool(x, *w, divisor=5)",
        x=real(2, 4, 5),
    ),
    Case("F.avg_pool3d(x, (2, 1, 2))", "x.reshape(2, 1, 2, 2, 2, 2).mean((2, 5))", x=real(2, 2, 2, 4)),
    Case("F.adaptive_avg_pool1d(x, 5)", "layers.avg_pool(x, layers.adaptive(3, 5))", x=real(2, 3)),
    Case(
        "F.adaptive_avg_pool2d(x, (3, None)), F.adaptive_avg_pool2d(x, 1)",
        "layers.avg_pool(x, layers.adaptive(5, 3), layers.adaptive(2, 2)), x.mean((2, 3), keepdims=True)",
        x=real(1, 2, 5, 2),
    ),
    Case(
        "F.adaptive_avg_pool3d(x, 2)", "layers.avg_pool(x, *[layers.adaptive(3, 2)] * 3)", x=real(1, 3, 3, 3)
    ),
    Case("F.adaptive_max_pool1d(x, 2)", "layers.max_pool(x, layers.adaptive(5, 2))", x=real(2, 2, 5)),
    Case(
        "F.adaptive_max_pool2d(x, 2, True)",
        "w = layers.adaptive(3, 2), layers.adaptive(4, 2); layers.max_pool(x, *w), layers.argmax_pool(x, *w)",
        x=real(2, 3, 4),
    ),
    Case("F.adaptive_max_pool3d(x, 1)", "x.max((1, 2, 3), keepdims=True)", x=real(2, 2, 2, 2)),
    *(
        Case(
            "F.batch_norm(x, None, None, w, b, True)",
            f"layers.channel_norm(x, {axes}, w, b)",
            x=real(*shape),
            w=real(2),
            b=real(2),
        )
        for shape, axes in [((5, 2), 0), ((2, 2, 17), (0, 2)), ((2, 2, 2, 2), (0, 2, 3))]
    ),
    Case(
        "F.batch_norm(x, None, None, training=True, eps=0.1)",
        "layers.channel_norm(x, 0, eps=0.1)",
        x=real(4, 3),
    ),
    Case(
        "F.batch_norm(x, m, v, w, b)",
        "(x - m[:, None]) / np.sqrt(v[:, None] + 1e-5) * w[:, None] + b[:, None]",
        x=real(2, 3, 2),
        m=real(3),
        v=positive(3),
        w=real(3),
        b=real(3),
        peer="values",
    ),
    Case(
        "F.instance_norm(x, weight=w, bias=b)",
        "layers.channel_norm(x, 2, w, b)",
        x=real(2, 2, 4),
        w=real(2),
        b=real(2),
    ),
    Case(
        "F.group_norm(x, 2, w, b)",
        "layers.channel_norm(x.reshape(2, 2, 6), 2).reshape(x.shape) * w[:, None] + b[:, None]",
        x=real(2, 4, 3),
        w=real(4),
        b=real(4),
    ),
    recurrent("RNN_TANH", 1),
    recurrent("RNN_RELU", 1),
    recurrent("GRU", 3),
    recurrent("GRU", 3, steps=1),
    recurrent("LSTM", 4),
    recurrent("LSTM", 4, steps=1),
    Case(
        "tg._C._recur('LSTM', x, h, c, wi, wh, None, None, wr)",
        "layers.recur('LSTM', x, h, c, wi, wh, 0, 0, wr)",
        x=real(2, 2, 1),
        h=unit(2, 1),
        c=unit(2, 2),
        wi=unit(8, 1),
        wh=unit(8, 1),
        wr=unit(1, 2),
        peer=False,
    ),
]
