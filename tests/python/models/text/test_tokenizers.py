import json

import numpy as np
import pytest

import tiny_models as tiny
from tapegrad import models
from tiny_tokenizers import CASES, SIZE, write_bytes, write_case, write_pieces


def training_ids(folder, *texts):
    return np.concatenate(
        list(models.load_tokenizer(folder).encode_documents([text] for text in texts))
    ).tolist()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("is_from_windows", [False, True])
def test_a_tokenizer_is_all_of_its_files(tmp_path, name, is_from_windows):
    text, ids = write_case(tmp_path, name)
    for path in [*tmp_path.glob("*.json"), *tmp_path.glob("*.txt")] * is_from_windows:
        path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    assert models.load_tokenizer(tmp_path).encode_prompt(text) == ids


def test_the_start_and_the_end_come_once(tmp_path):
    write_pieces(tmp_path, legacy=True)
    tokenizer = models.load_tokenizer(tmp_path)
    assert tokenizer.encode_prompt("<s>a") == tokenizer.encode_prompt("a")
    assert training_ids(tmp_path, "<s>a</s>", "<s>b</s>\n") == training_ids(tmp_path, "a", "b")
    assert [number for number in training_ids(tmp_path, "a", "b") if number < 3] == [1, 2, 1, 2]


@pytest.mark.parametrize("default", [None, 2, 50256])
def test_the_tokenizers_end_token_comes_before_a_configs_default(tmp_path, default):
    write_bytes(tmp_path, special_tokens_map={"eos_token": "<stop>"})
    tiny.edit_json(tmp_path / "config.json", eos_token_id=default)
    assert training_ids(tmp_path, "a")[1:] == [SIZE] and SIZE in models.load_tokenizer(tmp_path).end_tokens


def test_added_letters_and_the_bytes_that_share_their_ids(tmp_path):
    write_bytes(tmp_path, added_tokens={"é": SIZE, "¨": SIZE + 1, "añejo": SIZE + 2})
    tokenizer, text = models.load_tokenizer(tmp_path), "é, 高表¨ añejo é"  # 高 starts with the byte of é
    ids = tokenizer.encode_prompt(text)
    assert tokenizer.decode(ids) == "".join(tokenizer.decode_stream(ids)) == text


def test_a_broken_character_costs_only_itself(tmp_path):
    write_pieces(tmp_path)
    tokenizer = models.load_tokenizer(tmp_path)
    whale, letter = tokenizer.encode_prompt("🐳")[2:], tokenizer.encode_prompt("a")[2:]
    assert "".join(tokenizer.decode_stream(whale + whale[:3])) == "🐳\ufffd"
    assert "".join(tokenizer.decode_stream(whale[:1] + letter, whale)) == "\ufffda"


@pytest.mark.parametrize("unit", ["河流", "河流河。\n", "a</s>", "🐳", "a  \n\n b"])
@pytest.mark.parametrize("is_llama", [True, False])
def test_a_long_text_without_words_gets_the_tokens_that_it_would_get_whole(tmp_path, unit, is_llama):
    write_pieces(tmp_path) if is_llama else write_bytes(tmp_path)
    text = "x" + unit * (40_000 // len(unit)) + "x"
    assert training_ids(tmp_path, text)[:-1] == models.load_tokenizer(tmp_path).encode_prompt(text)


def test_an_empty_list_of_merges_is_refused(tmp_path):
    write_bytes(tmp_path)
    (tmp_path / "merges.txt").write_text("")
    with pytest.raises(models.ModelError, match=r"merges\.txt: it is empty"):
        models.load_tokenizer(tmp_path)


@pytest.mark.parametrize("merge", [["河", "流"], "河 流"])
def test_a_merge_that_lacks_the_prefix_is_refused(merge, tmp_path):
    write_case(tmp_path, "listed")
    whole = json.loads((path := tmp_path / "tokenizer.json").read_text("utf-8"))
    whole["model"] |= {"vocab": {"河": 0, "流": 1}, "merges": [merge], "continuing_subword_prefix": "#"}
    path.write_text(json.dumps(whole), "utf-8")
    with pytest.raises(models.ModelError, match="does not continue a word"):
        models.load_tokenizer(tmp_path)
