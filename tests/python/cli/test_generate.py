"""A model's generation_config.json is followed where no flag says otherwise."""

import json
from pathlib import Path

import pytest

import tiny_models as tiny
from tapegrad.cli._sampling import until


@pytest.fixture
def sample(run):
    tiny.write("base", "llama", eos_token_id=None)

    def call(flags="", **settings):
        Path("base/generation_config.json").write_text(json.dumps({"max_new_tokens": 30} | settings))
        code, out, err = run("generate", "base", "--prompt", "the", "--seed", 0, *flags.split())
        return out if code == 0 and not err else err

    return call


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"do_sample": False, "temperature": 2}, "--temperature 0"),
        ({"do_sample": True}, "--temperature 1"),
        ({"temperature": 0.3, "top_k": 5, "top_p": 0.7}, "--temperature 0.3 --top-k 5 --top-p 0.7"),
        ({"min_p": 0.3}, "--min-p 0.3"),
        ({"repetition_penalty": 0.2}, "--repetition-penalty 0.2"),
        ({"max_new_tokens": 3, "top_k": 0, "num_beams": 1, "typical_p": None}, "--tokens 3"),
    ],
    ids=str,
)
def test_a_setting_acts_as_its_flag(sample, settings, flags):
    assert sample(**settings) == sample(flags) != sample()


def test_a_flag_comes_before_a_setting(sample):
    assert (
        sample("--top-k 0 --repetition-penalty 1", do_sample=False, top_k=1, repetition_penalty=9) == sample()
    )


def test_stop_strings(sample):
    whole = sample()
    stop = whole[10:13]
    assert sample(stop_strings=stop) == whole[: whole.index(stop, 3) + 3] + "\n"
    assert sample("--ignore-end", stop_strings=[stop]) == whole
    assert list(until(["ab", "c", "def", "g"], ["fg", "bcd"])) == ["ab", "c", "d"]


def test_what_is_not_followed_is_named(sample):
    assert "Not following num_beams, typical_p of" in sample(num_beams=4, typical_p=0.5)
    assert "top_p in the model's generation_config.json: expected" in sample(top_p=7)
