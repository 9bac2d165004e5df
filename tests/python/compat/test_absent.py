"""What libraries import and probe."""


def test_what_we_lack_imports_and_raises_when_it_is_used(passes):
    passes("""
        import enum, importlib, pytest, torch
        from tapegrad.compat import _absent

        for owner in _absent.owners() - {"Tensor", "aten"}:
            module = importlib.import_module(owner if owner == "torch" else f"torch.{owner}")
            for name, thing in _absent.members(owner).items():
                assert getattr(module, name) is thing, f"torch.{owner}.{name} exists, and needs no row"
                if isinstance(thing, type) and issubclass(thing, (enum.Enum, Exception, _absent._Description)):
                    continue
                if isinstance(thing, type):
                    assert not isinstance(torch.ones(1), thing | None)
                    thing = type("Own", (thing,), {"__init__": lambda self: None})
                with pytest.raises(NotImplementedError, match=name):
                    thing()
            assert not hasattr(module, "anything")
        assert torch.fx.Node is torch.fx.node.Node and torch.fx.wrap(len) is len
    """)


def test_atens_ops_are_our_functions(passes):
    passes("""
        import torch

        aten, x = torch.ops.aten, torch.arange(6.0).view(2, 3)
        assert aten.add.Tensor(x, x, alpha=2).equal(3 * x) and aten.view.default(x, [6]).shape == (6,)
        assert aten.slice.Tensor(x, -1, 1).equal(x[:, 1:]) and aten._to_copy(x, dtype=torch.int8).dtype is torch.int8
        assert len({aten.add.Tensor, aten.add.Tensor, aten.add.Scalar}) == 2
        assert not hasattr(aten, "anything") and not hasattr(aten.add, "anything")
    """)


def test_type_hints_resolve(passes):
    passes("""
        import inspect, typing, torch
        import torch.utils.data

        failures = set()
        modules = (torch, torch.nn, torch.nn.functional, torch.nn.init, torch.nn.utils, torch.optim,
                   torch.optim.lr_scheduler,
                   torch.utils.data, torch.cuda, torch.amp, torch.autograd, torch.func, torch.distributions, torch.cuda.amp)
        for module in modules:
            for name in module.__all__:
                thing = getattr(module, name)
                members = [member for _, member in inspect.getmembers(thing)] if inspect.isclass(thing) else []
                for each in (thing, *members):
                    try:
                        if inspect.isclass(each) or inspect.isfunction(each):
                            typing.get_type_hints(each)
                    except Exception as error:
                        failures.add((each.__module__, str(error)))
                if name[0].isupper() and callable(thing):
                    try:
                        thing | None
                    except TypeError:
                        failures.add((module.__name__, name))
        assert not failures, sorted(failures)
    """)


def test_libraries_learn_the_version_from_the_metadata(passes):
    assert (
        passes("import importlib.metadata as m, torch; print(m.version('torch') == str(torch.__version__))")
        == "True"
    )


def test_the_helpers_that_libraries_borrow(passes):
    passes("""
        import typing, torch

        x, isinstance = torch.arange(4.0), torch.jit.isinstance
        assert isinstance([x], typing.List[torch.Tensor]) and not isinstance([x, 1], list[torch.Tensor])
        assert isinstance({"a": (1, None)}, dict[str, tuple[int, int | None]]) and not isinstance((1,), tuple[int, int])
        assert torch.jit.wait(torch.jit.fork(abs, -2)) == 2
        assert torch._C._nn._parse_to("meta", torch.half, True)[:3] == (torch.device("meta"), torch.half, True)
        assert torch._utils._rebuild_tensor_v2(x.storage(), 1, (2,), (2,), False, {}).tolist() == [1, 3]
        assert torch.ByteTensor().set_(torch.ByteStorage.from_buffer(b"ab")).tolist() == [97, 98]
        with torch._tensor_str.printoptions(precision=1):
            assert torch._tensor_str._tensor_str(x[:2] / 4, 0) == "[0.0, 0.2]"
        assert torch._tensor_str.PRINT_OPTS.precision == 4
        model = torch.nn.Sequential(torch.nn.Linear(1, 1))
        assert list(model._named_members(lambda m: m._parameters.items())) == list(model.named_parameters())
        dummies, ignored = torch.overrides.get_testing_overrides(), torch.overrides.get_ignored_functions()
        assert dummies[torch.add](x, x) == -1 and torch.manual_seed in ignored and not ignored & dummies.keys()
    """)


def test_a_modules_dict_has_its_names_before_they_are_used(passes):
    passes("""
        import torch

        assert vars(torch.optim)["Adam"] is torch.optim.Adam
        assert "tanh" in vars(torch) and "gelu" in vars(torch.nn.functional)
        assert {"ReLU", "Tanh"} <= vars(torch.nn.modules.activation).keys()
    """)
