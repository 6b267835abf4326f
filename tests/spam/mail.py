"""Small messages and filters for tests."""

import numpy as np

from benchmarks.data import corpus
from mailmargin.spam import Filter
from mailmargin.spam.synthetic import synthetic_mail

TAUGHT, UNSEEN = synthetic_mail(300, seed=1), synthetic_mail(60, seed=2)


def message(body="Hello", subject="Test", headers=""):
    return f"From: a@example.org\nSubject: {subject}\n{headers}\n{body}\n".encode()


def html(body):
    return message(body, headers="Content-Type: text/html; charset=utf-8\n")


def odd(number):
    """A message that is like no other."""
    words = np.random.default_rng(number).integers(97, 123, (40, 6), np.uint8)
    return message(" ".join(word.tobytes().decode() for word in words), f"Odd {number}")


def trained(spam_filter=None, lessons=TAUGHT):
    spam_filter = spam_filter or Filter.in_memory()
    spam_filter.train(lessons)
    return spam_filter


def margins(spam_filter, lessons=UNSEEN):
    return np.array([spam_filter.classify(raw).margin for raw, _ in lessons])


def real(name, start, stop):
    return [(file.read_bytes(), label) for label, file in corpus(name)[start:stop]]


def is_spam(lessons):
    return np.array([label == "spam" for _, label in lessons])


def called_spam(spam_filter, lessons):
    return np.array([spam_filter.classify(raw).label == "spam" for raw, _ in lessons])
