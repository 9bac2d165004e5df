"""Modules, as the text that makes each one, with the shape of its input or the text of its arguments."""

LAYERS = [
    ("Conv1d(4, 6, 3, 2, 2, 2, 2)", (3, 4, 11)),
    ("Conv1d(4, 2, 4, padding='same', padding_mode='circular')", (4, 9)),
    ("Conv2d(3, 20, (3, 2), padding=(1, 2), padding_mode='reflect')", (2, 3, 7, 8)),
    ("Conv2d(4, 8, 4, padding='same', dilation=(1, 3), groups=4, bias=False)", (2, 4, 7, 8)),
    ("Conv2d(5, 5, 3, 2, 1, groups=5, padding_mode='replicate')", (2, 5, 7, 8)),
    ("Conv3d(2, 3, 2, (1, 2, 1), 1)", (2, 2, 3, 4, 5)),
    ("ConvTranspose1d(4, 2, 3, 3, 1, 2)", (2, 4, 5)),
    ("ConvTranspose2d(4, 6, (4, 3), 2, 1, (0, 1), 2, True, (1, 2))", (2, 4, 5, 3)),
    ("ConvTranspose3d(2, 2, 2, 2, bias=False)", (1, 2, 2, 3, 2)),
    ("MaxPool1d(3, 2, 1, 2, ceil_mode=True)", (2, 3, 12)),
    ("MaxPool2d((3, 2), (2, 1), 1, return_indices=True, ceil_mode=True)", (2, 3, 8, 7)),
    ("MaxPool3d(2)", (2, 4, 5, 4)),
    ("AvgPool1d((3,), (2,), (1,), True, False)", (2, 3, 10)),
    ("AvgPool2d(3, 2, 1, ceil_mode=True)", (2, 3, 8, 6)),
    ("AvgPool3d(2, divisor_override=3)", (1, 2, 4, 4, 5)),
    ("AdaptiveAvgPool2d((3, None))", (2, 3, 8, 4)),
    ("AdaptiveMaxPool2d(3, True)", (2, 3, 8, 2)),
    ("BatchNorm1d(3, momentum=None)", (6, 3)),
    ("BatchNorm1d(3, affine=False, track_running_stats=False)", (4, 3, 5)),
    ("BatchNorm2d(3, 1e-2, 0.3)", (2, 3, 5, 4)),
    ("BatchNorm3d(2, bias=False)", (2, 2, 2, 3, 2)),
    ("InstanceNorm1d(3)", (3, 6)),
    ("InstanceNorm2d(3, affine=True, track_running_stats=True)", (2, 3, 4, 5)),
    ("GroupNorm(2, 6, 1e-3)", (2, 6, 3, 2)),
    ("GroupNorm(1, 4, affine=False)", (3, 4)),
    ("RNN(3, 5, 2, 'relu', batch_first=True)", (2, 4, 3)),
    ("RNN(3, 5, bias=False, bidirectional=True)", (4, 3)),
    ("GRU(3, 19, 2, bidirectional=True)", (5, 2, 3)),
    ("LSTM(3, 19, 2, batch_first=True, bidirectional=True)", (2, 5, 3)),
    ("LSTM(3, 5, 2, proj_size=2, dropout=1.0)", (4, 2, 3)),
    ("RNNCell(3, 4, nonlinearity='relu')", (2, 3)),
    ("GRUCell(3, 4, bias=False)", (3,)),
    ("LSTMCell(3, 4)", (2, 3)),
]

# Each is a module and its arguments. x, y and z are (4, 6) and come from a Linear; image is x as (1, 4, 2, 3).
ACTIVATIONS = """
    CELU(0.5) ELU(2.0,True) GLU(0) Hardshrink(0.3) Hardsigmoid(True) Hardswish(True) Hardtanh(-0.5,0.7)
    LeakyReLU(0.2,True) LeakyReLU(-0.5) LogSigmoid() Mish(True) PReLU() PReLU(6,-0.1) RReLU().eval() ReLU6(True)
    SELU(True) Softmin(1) Softplus() Softplus(3,1) Softshrink(0.2) Softsign() Tanhshrink() Threshold(0.1,2.0,True)
    Unflatten(1,(2,-1)) AlphaDropout().eval() Dropout1d(1.0) ZeroPad1d(2) ConstantPad2d((1,-1,0,2),0.5)
    ReflectionPad1d((-2,4)) ReplicationPad1d((3,-1)) CircularPad1d((-1,3))
"""
IMAGES = """
    Softmax2d() ZeroPad2d(1) ReflectionPad2d(1) ReplicationPad2d((1,2,3,0)) CircularPad2d(2) ReflectionPad3d(1)
    ReplicationPad3d(2) CircularPad3d(1) ConstantPad3d(1,2.0) PixelShuffle(2) PixelUnshuffle(1) Dropout2d(0.0)
    LocalResponseNorm(3,0.5,0.6,2.0) LocalResponseNorm(2,1.0)
    Upsample(scale_factor=2) Upsample((3,5),mode='bicubic',align_corners=True) UpsamplingBilinear2d(4)
    UpsamplingNearest2d(scale_factor=(2,1.5)) Upsample(None,1.7,'bilinear',False,True) Unfold(2,(1,2),1,(2,1))
"""
MODULES = [
    *((name, "x") for name in ACTIVATIONS.split()),
    *((name, "image") for name in IMAGES.split()),
    ("Fold((2, 3), 2, padding=(1, 0))", "x"),
    ("Bilinear(6, 6, 3)", "x, y"),
    ("Bilinear(3, 6, 2, bias=False)", "x[None, :, :3], y[None]"),
    ("CosineSimilarity(0)", "x, y[:1]"),
    ("PairwiseDistance(1.5, 0.1, True)", "x, y"),
    ("Embedding(6, 3, -1)", "ids"),
    ("Embedding(6, 3, max_norm=1.0, norm_type=1.0, scale_grad_by_freq=True)", "ids"),
    ("Embedding.from_pretrained(z.detach().T.clone(), freeze=False, padding_idx=2)", "ids"),
    ("EmbeddingBag(6, 3, padding_idx=5)", "ids"),
    ("EmbeddingBag(6, 3, 1.0, mode='max', padding_idx=5)", "ids.flatten(), T([0, 1, 1, 9])"),
    ("EmbeddingBag(6, 3, mode='sum', include_last_offset=True)", "ids.flatten(), T([0, 5, 24]), x.flatten()"),
]
LOSSES = [
    ("MSELoss({})", "x, y"),
    ("L1Loss({})", "x, y[0]"),
    ("HuberLoss(delta=0.4, {})", "x, y"),
    ("SmoothL1Loss(beta=0.4, {})", "x, y"),
    ("NLLLoss({})", "x, labels"),
    ("NLLLoss(w, None, 5, {})", "x, labels"),
    ("CrossEntropyLoss(w, None, 5, label_smoothing=0.1, {})", "x, labels"),
    ("CrossEntropyLoss(size_average=False, {})", "x, labels"),
    ("BCELoss(reduce=False, {})", "x.sigmoid(), y.sigmoid()"),
    ("BCELoss(w, {})", "x.sigmoid(), y.sigmoid()"),
    ("BCEWithLogitsLoss({})", "x, y.sigmoid()"),
    ("BCEWithLogitsLoss(w, pos_weight=w + 1, {})", "x, y.sigmoid()"),
    ("MultiLabelSoftMarginLoss(w, {})", "x, y.sigmoid()"),
    ("KLDivLoss({})", "x.log_softmax(1), y.softmax(1)"),
    ("KLDivLoss(log_target=True, {})", "x.log_softmax(1), y.log_softmax(1)"),
    ("GaussianNLLLoss(full=True, eps=0.9, {})", "x, y, z.exp()"),
    ("GaussianNLLLoss({})", "x, y, 0.5"),
    ("PoissonNLLLoss(False, True, eps=0.1, {})", "x.exp(), ids.double()"),
    ("SoftMarginLoss({})", "x, y.detach().sign()"),
    ("HingeEmbeddingLoss(0.3, {})", "x, y.detach().sign()"),
    ("MarginRankingLoss(0.3, {})", "x, y, z.detach().sign()"),
    ("CosineEmbeddingLoss(-0.3, {})", "x, y, T([1, -1, -1, 1])"),
    ("MultiMarginLoss({})", "x, labels"),
    ("MultiMarginLoss(2, 0.5, w, {})", "x, labels"),
    ("MultiLabelMarginLoss({})", "x, ids - 1"),
    ("TripletMarginLoss(2.0, 1.5, swap=True, {})", "x, y, z"),
    ("TripletMarginWithDistanceLoss(distance_function=nn.CosineSimilarity(), swap=True, {})", "x, y, z"),
]
