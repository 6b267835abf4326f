"""Models from the hub and from folders."""

import shutil
import socket

import numpy as np
import pytest

from benchmarks.sentence_models import installed
from mailmargin.spam import Filter, read_message
from mailmargin.spam.meaning.choice import DEFAULT_MODEL, DEFAULT_REVISION, models_folder
from mailmargin.spam.meaning.encoder import encoder_in, text_of
from tests.spam.mail import message
from tests.spam.meaning.mail import PITCH, REWORDED


def vectors(choice, home, raws):
    return np.array([encoder_in(choice.folder(home)).vector(read_message(raw).excerpt) for raw in raws], float)


def test_converted_safetensors_agree_with_a_published_graph_of_the_same_model(spam_filter, home):
    raws = [raw for raw, _ in REWORDED]
    published = vectors(spam_filter.meaning.choice, home, raws)
    last_layer = vectors(installed(home, "sentence-transformers/all-MiniLM-L6-v2"), home, raws)[:, : len(published[0])]
    assert ((published * last_layer).sum(axis=1) / np.linalg.norm(last_layer, axis=1)).min() > 0.97


def test_the_default_finds_a_pitch_in_other_languages(home, cli):
    installed(home, DEFAULT_MODEL, DEFAULT_REVISION)
    assert f"{DEFAULT_MODEL} at {DEFAULT_REVISION[:12]}." in cli("spam", "meaning", "on").stdout
    with Filter(home) as spam_filter:
        for raw, label in REWORDED:
            spam_filter.learn(raw, label)
        for text in (
            "信用不好也能贷款，无需手续，今晚到账。",
            "Kredit trotz schlechter Bonität, ohne Formulare, Geld sofort.",
        ):
            raw = message(text, "", "Content-Type: text/plain; charset=utf-8\n")
            assert spam_filter.meaning.resembles(raw)[0].subject == "Instant borrowing"
    encoder_in.cache_clear()


def test_a_folder_needs_no_network(spam_filter, home, tmp_path, cli, monkeypatch):
    folder = shutil.copytree(spam_filter.meaning.choice.folder(home), tmp_path / "a folder")
    cli("spam", "meaning", "off")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("It used the network."))
    assert str(folder) in cli("spam", "meaning", "on", "--model", folder).stdout
    shutil.rmtree(folder)
    cli("spam", "meaning", "on")
    assert "meaning" not in spam_filter.classify(PITCH).reason


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "neither a folder nor a model's name"),
        ({}, "It needs tokenizer.json"),
        ({"tokenizer.json": "{}", "model.onnx": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"tokenizer.json": "", "model.onnx": ""}, "The tokenizer.json of"),
        ({"tokenizer.json": "{}", "model.safetensors": "", "config.json": "{,}"}, "The config.json of"),
        ({"tokenizer.json": "{}", "model.onnx": "no graph"}, "does not run as a sentence model"),
        ({"tokenizer.json": "{}", "model.safetensors": "", "config.json": '{"model_type": "t5"}'}, "a BERT encoder's"),
    ],
)
def test_a_bad_model_is_refused_and_changes_nothing(spam_filter, home, tmp_path, cli, files, cause):
    choice, before = spam_filter.meaning.choice, spam_filter.classify(PITCH)
    if files is not None:
        (tmp_path / "model").mkdir()
        for name, text in files.items():
            (tmp_path / "model" / name).write_text(text)
    assert cause in cli("spam", "meaning", "on", "--model", tmp_path / "model", status=1).output
    assert spam_filter.classify(PITCH) == before
    assert list(models_folder(home).iterdir()) == [choice.folder(home)]


def test_it_is_not_for_one_user_and_off_makes_no_store(cli, home):
    assert "every user" in cli("spam", "meaning", "on", "--user", "ann", status=2).output
    cli("spam", "meaning", "off")
    assert not home.exists()


def test_links_and_rules_cost_few_tokens():
    excerpt = read_message(message("See https://www.example.org/a/b?c=d\n==========\nnow!!!!", "Hi")).excerpt
    assert text_of(excerpt).split() == ["Hi", "See", "example.org", "=", "now!"]
