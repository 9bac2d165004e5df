"""From records to conversations, and from those to the ids that are learnt."""

import csv
import io
import json

import numpy as np
import pytest

import chat_data
import tapegrad as tg
import tiny_models as tiny
from chat_data import turns
from tapegrad import models

ASKED, ANSWER = 'say "dög",\n\nplease', "a; b\nc"
RECORDS = [
    {"id": 1, "messages": turns(ASKED, ANSWER)},
    {"conversations": [{"from": "human", "value": ASKED}, {"from": "gpt", "value": ANSWER}]},
    {"messages": turns([{"type": "text", "text": ASKED}], ANSWER), "prompt": "passed over"},
    {"Prompt": ASKED, "Completion": ANSWER},
    {"instruction": 'say "dög",', "input": "please", "output": ANSWER},
    {"prompt": 'say "dög",', "input": "please", "completion": ANSWER},
    {"instruction": ASKED, "input": None, "output": ANSWER},
]


def table(records, spell=json.dumps):
    file = io.StringIO()
    writer = csv.DictWriter(file, records[0])
    writer.writeheader()
    writer.writerows({k: spell(v) if isinstance(v, list) else v for k, v in row.items()} for row in records)
    return file.getvalue()


@pytest.mark.parametrize("record", RECORDS)
def test_each_shape_in_each_format(tmp_path, record):
    for name, content in {
        "a.jsonl": f"{json.dumps(record)}\n" * 2,
        "a.json": json.dumps([record] * 2, indent=1),
        "array.jsonl": json.dumps([record] * 2),
        "indented.jsonl": json.dumps(record, indent=1) * 2,
        "commas.json": f"{json.dumps(record)},\n" * 2,
        "numpy.csv": table([record] * 2, lambda items: repr(items).replace("}, {", "}\n {")),
        "unnamed": f"{json.dumps(record)}\n" * 2,
        "a.csv": table([record] * 2),
        "pandas.csv": table([record] * 2, repr),
    }.items():
        (tmp_path / name).write_bytes(content.encode("utf-8-sig"))
        found = list(models.Text(tmp_path / name).conversations())
        assert [(c.messages, c.answers) for c in found] == [(turns(ASKED, ANSWER), [1])] * 2
        assert models.read_text(tmp_path / name) == "\n".join([ASKED, ANSWER] * 2)


@pytest.mark.parametrize("content", ["{0}\n{0}", "[{0}, {0}]"])
def test_a_list_of_messages_is_a_record(tmp_path, content):
    (tmp_path / "a.json").write_text(content.format(json.dumps(turns(ASKED, ANSWER))))
    assert [c.messages for c in models.Text(tmp_path).conversations()] == [turns(ASKED, ANSWER)] * 2


@pytest.mark.parametrize("history", [[["a", "b"]], turns("a", "b")])
def test_a_history_is_read_and_not_learnt(tmp_path, history):
    chat_data.write_lines(
        tmp_path / "a.jsonl", [{"instruction": "c", "output": "d", "history": history, "system": "s"}]
    )
    assert next(models.Text(tmp_path).conversations())[:2] == (turns(*"abcd", system="s"), [4])


@pytest.mark.parametrize(
    ("record", "answers"),
    [
        ({"prompt": turns("a", "b", "c"), "completion": turns("", "d")[1:]}, [3]),
        (
            {"messages": [*turns("a"), {"role": "assistant", "content": "b", "weight": 0}, *turns("c", "d")]},
            [3],
        ),
        ({"system": "s", "instruction": "1 + 1", "output": 2}, [2]),
        ({"messages": turns("a", " ", "c")}, []),
    ],
)
def test_which_messages_are_answers(tmp_path, record, answers):
    chat_data.write_lines(tmp_path / "a.jsonl", [record])
    assert next(models.Text(tmp_path).conversations()).answers == answers


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"prompt": "a", "completion": "b"}\n\n{"prompt": "a"}', 'line 3 of .* it has "prompt"'),
        ("a.jsonl", '{"prompt": "a", "completion": "b"}\n{"text": "a"}', "line 2 of .* is a text, among"),
        (
            "a.json",
            '[\n{"messages": []},\n\n {"messages":\n "hi"}]',
            "line 4, record 2 of .* not a JSON list",
        ),
        ("a.jsonl", '{"messages": ["hi"]}', "line 1 .* not an object but 'hi'"),
        ("a.jsonl", '{"messages": [{"role": "user", "text": "a"}]}', 'without "role" and "content"'),
        ("a.jsonl", '{"messages": [{"role": "asistant", "content": "a"}]}', 'the role "asistant"'),
        ("a.jsonl", '{"messages": [{"role": "user", "content": [{"type": "image"}]}]}', "not text"),
        ("a.jsonl", '{"prompt": "a", "completion": {"b": 1}}', '"completion" that is not a string'),
        ("a.csv", 'prompt,completion\n"a\nb",c\nd\n', "line 4 of .* 1 cells under a header of 2"),
        ("a.csv", "prompt,completion,Prompt\na,b,c", 'two columns "prompt"'),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(models.TextError, match=message):
        list(models.Text(tmp_path / name).conversations())


def encoded(folder, messages, context=256):
    """The text of the example with its answers in braces, and what was reported."""
    tokenizer, told = models.load_tokenizer(folder), []
    answers = [number for number, message in enumerate(messages) if message["role"] == "assistant"]
    conversation = models.Conversation(messages, answers, place="line 7")
    text = ""
    for ids, marks in models.ChatTemplate(tokenizer).encode_examples(
        [conversation], context, lambda *a: told.append(a)
    ):
        runs = np.split(ids, np.flatnonzero(np.diff(marks)) + 1)
        text = "".join(("{}", "{{{}}}")[n % 2].format(tokenizer.decode(run)) for n, run in enumerate(runs))
    return text, told


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            "tags",
            "<|s|>system\nS<|e|><|s|>user\nx<|e|><|s|>assistant\n{x <|e|>}"
            "<|s|>user\nö<|e|><|s|>assistant\n{ö<|e|>}",
        ),
        ("moving", f"{tiny.END}[Q] x [A]{{ x {tiny.END}}}[Q] S ö [A]{{ ö {tiny.END}}}"),
        (
            "thinking",
            "<|s|>system\nS<|e|><|s|>user\nx<|e|><|s|>assistant\n{x <|e|>}"
            "<|s|>user\nö<|e|><|s|>assistant\n{<think></think>ö<|e|>}",
        ),
    ],
)
def test_only_the_answers_and_their_ends_are_learnt(tmp_path, template, expected):
    chat_data.write_model(tmp_path, template)
    text, told = encoded(tmp_path, turns("x", "x ", "ö", "ö", system="S"))
    assert text.replace("\n<|s|>", "<|s|>") == expected and not told


def test_what_is_cut_or_skipped_is_reported(tmp_path):
    chat_data.write_model(tmp_path, "{% for m in messages %}{{ m.content }}<|e|>{% endfor %}")
    assert encoded(tmp_path, turns("12", "345"), 7) == ("12<|e|>{345<|e|>}", [])
    assert encoded(tmp_path, turns("12", "345"), 6) == (
        "12<|e|>{345}",
        [("cut at the context of 6 tokens", "line 7")],
    )
    assert encoded(tmp_path, turns("1", "2", "3", "4"), 5)[0] == "1<|e|>{2<|e|>}"
    assert "cut" in encoded(tmp_path, turns("1", "2", "3", "4"), 4)[1][0][0]
    assert "prompt that fills" in encoded(tmp_path, turns("12", "345"), 3)[1][0][0]
    assert encoded(tmp_path, turns("", "1"))[1] == [("kept with an empty prompt", "line 7")]
    assert encoded(tmp_path, turns("12")) == ("", [("skipped for having no answer", "line 7")])


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        (
            "{{ raise_exception('roles must alternate') }}",
            models.TextError,
            "line 7: .* roles must alternate",
        ),
        ("{{ messages.__class__.__mro__ }}", models.TextError, "unsafe"),
        ("{{ messages.pop() }}", models.TextError, "unsafe"),
        ("{% for %}", models.ModelError, "not valid Jinja"),
        (None, models.ModelError, "no chat template"),
    ],
)
def test_a_template_that_cannot_be_used(tmp_path, template, error, message):
    chat_data.write_model(tmp_path, template)
    with pytest.raises(error, match=message):
        encoded(tmp_path, turns("a", "b"))


@pytest.mark.parametrize("family", ["gpt2", "qwen3"])
@pytest.mark.parametrize("recipe", [{"batch": 3}, {"batch": 1, "accumulate": 3, "recompute": True}], ids=str)
def test_the_loss_is_the_mean_over_the_answers_of_examples_that_stand_alone(tmp_path, family, recipe):
    weights, rng = tiny.write(tmp_path, family), np.random.default_rng(0)
    pairs = [(rng.integers(300, size=n), np.arange(n) >= first) for n, first in [(30, 25), (2, 1), (19, 4)]]
    losses = []
    for ids, marks in pairs:
        scores = tg.tensor(tiny.logits(weights, ids)).log_softmax(1).numpy()
        losses += [-scores[n - 1, ids[n]] for n in np.flatnonzero(marks)]
    model, examples = models.from_pretrained(tmp_path), models.Examples(pairs, 300)
    assert models.evaluate(model, examples) == pytest.approx((np.mean(losses), 21), rel=1e-5)
    step = next(models.train(model, examples, models.Recipe(**recipe)))
    assert step.train_loss == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize(("count", "budget", "held"), [(9, 99, 0), (40, 99, 4), (40, 7, 2), (40, 1, 1)])
def test_each_example_is_either_learnt_once_a_pass_or_measured(tmp_path, count, budget, held):
    tiny.write(tmp_path, "llama")
    model, seen = models.from_pretrained(tmp_path), {True: [], False: []}
    model.tokens.register_forward_pre_hook(lambda m, ids: seen[m.training].extend(ids[0][0, ::2].tolist()))
    examples = models.Examples([([n, 0, 0], [0, 1, 1]) for n in range(count)], 300)
    training = models.train(
        model, examples, models.Recipe(steps=2, batch=count - held, validation_tokens=budget)
    )
    list(training)
    first, second = seen[True][: count - held], seen[True][count - held :]
    assert training.held_out == held and first != second and sorted(first) == sorted(second)
    assert sorted(first + seen[False] * bool(held)) == list(range(count))


def test_of_a_text_no_more_is_held_out_than_is_measured(tmp_path):
    tiny.write(tmp_path, "llama")
    model, ids = models.from_pretrained(tmp_path), tg.arange(2000) % 293
    recipe = models.Recipe(context=8, validation_tokens=30, holds_out_tenth=False)
    training = models.train(model, ids, recipe)
    assert training.held_out == 25
    assert training.validation_loss() == pytest.approx(models.evaluate(model, ids[-25:], 8).loss, rel=1e-6)
    apart = models.train(model, ids, recipe, validation=ids[:100])
    assert apart.held_out == 0 and models.evaluate(model, ids[:100], 8) == pytest.approx(
        (apart.validation_loss(), 99)
    )
