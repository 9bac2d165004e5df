"""What was saved last is what loads, and an adapter lands only on the weights that it was trained on."""

import fnmatch
import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tapegrad as tg
import tiny_models as tiny
from tapegrad import models
from tiny_tokenizers import SIZE, write_bytes

IDS = tg.tensor([[5, 9, 200, 7]])


@pytest.fixture(autouse=True)
def weights(tmp_path, monkeypatch):
    """Those of the folder "base". "other" has the same sizes and other weights."""
    monkeypatch.chdir(tmp_path)
    other = {name: -x for name, x in tiny.write("other", "llama").items()}
    safetensors.numpy.save_file(other, "other/model.safetensors")
    return tiny.write("base", "llama")


@pytest.fixture
def hub(monkeypatch):
    """A list of folders, which are the commits of "owner/model". Each request may be followed by an upload."""
    commits, uploads = [], []

    def download(name, revision, allow_patterns, **_):
        number = len(commits) - 1 if revision is None else int(revision)
        snapshot = Path("cache", f"{number:040}")
        snapshot.mkdir(parents=True, exist_ok=True)
        for pattern in allow_patterns:
            for file in fnmatch.filter(os.listdir(commits[number]), pattern):
                shutil.copy(Path(commits[number], file), snapshot)
        commits.extend(uploads)
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return commits, uploads


def tuned(name):
    model = models.add_lora(models.from_pretrained(name), 2)
    for parameter in filter(lambda parameter: parameter.requires_grad, model.parameters()):
        tg.nn.init.normal_(parameter, std=0.1)
    return model


def assert_loads_as(folder, model, **options):
    with tg.no_grad():
        np.testing.assert_allclose(models.from_pretrained(folder, **options)(IDS), model(IDS), atol=5e-5)


def split(weights, names):
    Path("base/model.safetensors").unlink()
    places = {key: names[number % len(names)] for number, key in enumerate(weights)}
    for name in names:
        safetensors.numpy.save_file(
            {key: weights[key] for key in weights if places[key] == name}, f"base/{name}"
        )
    Path("base/model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return places


def test_one_load_reads_one_commit_and_an_adapter_stays_with_it(hub, weights):
    expected = models.from_pretrained("base")
    split(weights, ["a[1].safetensors", "b.safetensors"])
    Path("other/added_tokens.json").write_text(json.dumps({"<x>": SIZE}))
    Path("owner").mkdir()
    hub[0].append("base")
    hub[1].append("other")
    model = tuned("owner/model")
    assert model.tokens.weight.equal(expected.tokens.weight) and len(models.load_tokenizer(model)) == SIZE
    models.save_adapter(model, "adapter")
    assert json.loads(Path("adapter/adapter_config.json").read_text())["revision"] == "0" * 40
    assert_loads_as("adapter", model)
    assert len(models.load_tokenizer("adapter")) == SIZE < len(models.load_tokenizer("owner/model"))


def test_an_adapter_knows_its_base_in_any_layout_and_no_other(weights):
    model = tuned("base")
    models.save_adapter(model, "adapter")
    split(weights, ["a.safetensors", "b.safetensors"])
    shutil.copy("base/config.json", "adapter")
    assert_loads_as("adapter", model)
    assert models.from_pretrained("adapter", dtype=tg.bfloat16).tokens.weight.dtype is tg.bfloat16
    tiny.edit_json("adapter/adapter_config.json", base_model_name_or_path="other")
    with pytest.raises(models.ModelError, match="trained on other weights"):
        models.from_pretrained("adapter")


@pytest.mark.parametrize("has_checksum", [True, False])
def test_an_adapter_is_not_added_to_its_merged_model(has_checksum):
    model = tuned("base")
    models.save_adapter(model, "adapter")
    models.save_pretrained(model, "merged")
    with pytest.raises(FileExistsError, match="an adapter"):
        models.save_pretrained(model, "adapter")
    with pytest.raises(FileExistsError, match="a model"):
        models.save_adapter(model, "merged")
    if not has_checksum:
        path = "adapter/adapter_model.safetensors"
        safetensors.numpy.save_file(safetensors.numpy.load_file(path), path)
    shutil.copytree("adapter", "merged", dirs_exist_ok=True)
    with pytest.raises(models.ModelError, match="adapter"):
        models.from_pretrained("merged")
    models.save_adapter(model, "base")
    assert_loads_as("base", model)


@pytest.mark.parametrize("is_whole", [True, False])
def test_an_adapters_own_tokenizer_goes_with_it(is_whole):
    models.save_adapter(tuned("base"), "adapter")
    Path("base/added_tokens.json").write_text(json.dumps({"<of base>": SIZE}))
    if is_whole:
        tiny.byte_tokenizer().model.save("adapter")
        Path("adapter/special_tokens_map.json").write_text('{"pad_token": "<x>"}')
    else:
        Path("adapter/added_tokens.json").write_text(json.dumps({"<x>": SIZE}))
    model = models.from_pretrained("adapter")
    models.save_adapter(model, "again")
    models.save_pretrained(model, "merged")
    for source in ("adapter", "again", "merged", model):
        assert models.load_tokenizer(source).encode_prompt("<x>") == [SIZE]


def test_a_saved_model_replaces_all_of_an_earlier_one():
    Path("base/additional_chat_templates").mkdir()
    Path("base/additional_chat_templates/tools.jinja").write_text("tools")
    write_bytes("second")
    first, second = models.from_pretrained("base"), models.from_pretrained("second")
    shutil.rmtree("base")
    models.save_pretrained(first, "out")
    assert Path("out/additional_chat_templates/tools.jinja").read_text() == "tools"
    Path("out/model.safetensors").chmod(0o640)
    Path("out/.model.safetensors.partial").write_text("left by a kill")
    models.save_pretrained(second, "out")
    assert {path.name for path in Path("out").rglob("*.*")} == set(os.listdir("second"))
    assert Path("out/model.safetensors").stat().st_mode & 0o777 == 0o640
    with pytest.raises(FileExistsError, match=r"another model's tokenizer\.json"):
        models.save_pretrained(second, "other")


def test_the_index_says_which_copy_of_a_tensor_counts(weights):
    expected, names = models.from_pretrained("base"), ["a.safetensors", "b.safetensors"]
    places = split(weights, names)
    for name in names:
        copies = {key: x if places[key] == name else x * 0 for key, x in weights.items()}
        safetensors.numpy.save_file(copies, f"base/{name}")
    assert_loads_as("base", expected)
    safetensors.numpy.save_file(
        weights | {"norm.weight": weights["model.norm.weight"]}, "base/model.safetensors"
    )
    with pytest.raises(models.ModelError, match=r"holds both .*norm\.weight"):
        models.from_pretrained("base")


def test_a_config_may_name_its_weights():
    shutil.copy("other/model.safetensors", "base/best.safetensors")
    tiny.edit_json("base/config.json", transformers_weights="best.safetensors")
    models.save_pretrained(models.from_pretrained("base"), "out")
    assert_loads_as("out", models.from_pretrained("other"))
    tiny.edit_json("base/config.json", transformers_weights="../other/model.safetensors")
    with pytest.raises(models.ModelError, match="transformers_weights"):
        models.from_pretrained("base")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("model.safetensors", tg.save),
        ("pytorch_model.bin", tg.save),
        ("pytorch_model.bin", tg.serialization.save_for_pytorch),
        (
            "model.safetensors",
            lambda _, path: models.save_pretrained(models.from_pretrained("other"), path.parent),
        ),
    ],
)
def test_one_flipped_bit_in_the_weights_is_noticed(name, save):
    expected, path = models.from_pretrained("other"), Path("base", name)
    Path("base/model.safetensors").unlink()
    save(tg.load("other/model.safetensors"), path)
    assert_loads_as("base", expected)
    data = bytearray(path.read_bytes())
    data[data.index(expected.norm.weight.detach().numpy().tobytes())] ^= 1
    path.write_bytes(data)
    with pytest.raises(models.ModelError, match="checksum"):
        models.from_pretrained("base")


@pytest.mark.parametrize(
    "path", ["_tokenizers.CharacterTokenizer", "_training.Recipe", "_training.Progress", "_text.TextError"]
)
def test_pickles_that_name_a_former_file_open(path):
    file, name = path.split(".")
    assert pickle.loads(f"ctapegrad.models.{file}\n{name}\n.".encode()) is getattr(tg.models, name)
