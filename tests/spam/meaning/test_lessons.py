"""The second view follows whatever happens to the lessons."""

import shutil

import numpy as np
import pytest

from benchmarks.postgresql import postgresql
from benchmarks.sentence_models import SMALL_MODEL
from mailmargin.spam import Filter, Filters, read_message
from mailmargin.spam.meaning.choice import models_folder
from mailmargin.spam.meaning.encoder import encoder_in
from tests.spam.mail import odd, real, trained
from tests.spam.meaning.mail import LESSONS, PITCH, REWORDED, REWORDED_PITCH, margins, vector_ids, verdicts


def second_margin(spam_filter, raw):
    return spam_filter.judge().second_opinion(read_message(raw).excerpt).margin


def relabel(spam_filter, raw, label):
    parsed = read_message(raw)
    return spam_filter.relabel(parsed.identity, parsed.excerpt, label)


def empty_like(spam_filter):
    empty = Filter.in_memory(spam_filter.home)
    empty.meaning.use(spam_filter.meaning.choice)
    return empty


def test_a_correction_reaches_a_reworded_copy_in_another_process_and_is_forgotten_again(spam_filter, home):
    before, second_before = margins(spam_filter), second_margin(spam_filter, REWORDED_PITCH)
    with Filter(home) as other:
        other.learn(PITCH, "spam")
    assert spam_filter.classify(PITCH).label == "spam"
    assert second_margin(spam_filter, REWORDED_PITCH) > second_before + 0.1
    spam_filter.forget(PITCH)
    np.testing.assert_allclose(margins(spam_filter), before, atol=0.002)
    assert len(vector_ids(spam_filter)) == len(LESSONS)


def test_a_correction_gets_its_verdict_against_the_meaning(spam_filter):
    for raw, label in REWORDED:
        wrong = "ham" if label == "spam" else "spam"
        spam_filter.learn(raw, wrong)
        assert spam_filter.classify(raw).label == wrong


def test_undo_is_exact(spam_filter, home):
    before, record = verdicts(spam_filter), spam_filter.record()
    support = [LESSONS[id - 1] for id in spam_filter.judge().own.second_view.ids[:2]]
    receipts = [
        relabel(spam_filter, PITCH, "spam"),
        relabel(spam_filter, support[0][0], None),
        relabel(spam_filter, support[1][0], "ham" if support[1][1] == "spam" else "spam"),
    ]
    assert verdicts(spam_filter) != before
    assert spam_filter.undo(*receipts)
    with Filter(home) as other:
        for each in (spam_filter, other):
            np.testing.assert_allclose([verdict[:2] for verdict in verdicts(each)], [v[:2] for v in before], atol=1e-6)
    np.testing.assert_array_equal(spam_filter.record().margins, record.margins)


def test_undo_after_other_lessons_brings_a_forgotten_lesson_back(spam_filter):
    spam_filter.learn(PITCH, "spam")
    receipt = relabel(spam_filter, PITCH, None)
    spam_filter.learn(odd(1), "ham")
    without = second_margin(spam_filter, REWORDED_PITCH)
    assert spam_filter.undo(receipt)
    assert second_margin(spam_filter, REWORDED_PITCH) > without + 0.1


def test_the_order_of_teaching_hardly_matters(spam_filter):
    one_by_one, spam_first = empty_like(spam_filter), empty_like(spam_filter)
    for raw, label in LESSONS:
        one_by_one.learn(raw, label)
    for wanted in ("spam", "ham"):
        spam_first.train(lesson for lesson in LESSONS if lesson[1] == wanted)
    expected = [second_margin(spam_filter, raw) for raw, _ in REWORDED]
    for each in (one_by_one, spam_first):
        np.testing.assert_allclose([second_margin(each, raw) for raw, _ in REWORDED], expected, atol=0.03)


def test_relabelling_in_bulk_reaches_it(spam_filter):
    spam_filter.train([(PITCH, "spam")])
    as_spam = second_margin(spam_filter, REWORDED_PITCH)
    spam_filter.train([(PITCH, "ham")])
    assert second_margin(spam_filter, REWORDED_PITCH) < as_spam - 0.2


def test_retention_and_deleting_a_user_erase_vectors(spam_filter, home):
    spam_filter.for_user("ann").learn(PITCH, "spam")
    spam_filter.configure(keep_lessons=40)
    kept = vector_ids(spam_filter)
    assert len(kept) == 41
    assert {("", id) for id in spam_filter.judge().own.second_view.ids.tolist()} <= set(kept)
    with Filters(home) as site:
        site.delete("ann")
    assert len(vector_ids(spam_filter)) == 40


def deliver_to_a_user_who_leans(spam_filter):
    """Returns the user's filter, and a check of whether a message's vector is anywhere in the store's files."""
    ann, home = spam_filter.for_user("ann"), spam_filter.home
    for raw in (PITCH, *(raw for raw, _ in REWORDED)):
        ann.deliver(raw)
    ann.deliveries.flush()

    def is_stored(raw):
        vector = encoder_in(spam_filter.meaning.choice.folder(home)).vector(read_message(raw).excerpt).tobytes()
        return any(vector in path.read_bytes() for path in home.glob("lessons.sqlite*"))

    return ann, is_stored


def test_deleting_a_user_erases_the_vectors_of_their_delivered_mail(spam_filter, home):
    _, is_stored = deliver_to_a_user_who_leans(spam_filter)
    assert is_stored(PITCH)
    with Filters(home) as site:
        assert site.delete("ann")
    assert not is_stored(PITCH)
    assert len(vector_ids(spam_filter)) == len(LESSONS)


def test_a_users_forgetting_erases_the_main_models_vector_too_and_can_be_undone(spam_filter):
    ann, is_stored = deliver_to_a_user_who_leans(spam_filter)
    raw, label = next((raw, label) for raw, label in REWORDED if is_stored(raw) and ann.classify(raw).label == label)
    ann.learn(raw, label)  # It agrees with the verdict, so the delivery stays in the main model.
    before = vector_ids(spam_filter)
    receipt = relabel(ann, raw, None)
    assert not is_stored(raw)
    assert ann.undo(receipt)
    assert sorted(vector_ids(spam_filter)) == sorted(before)


def test_off_restores_the_plain_filter_and_leaves_nothing(spam_filter, home, cli):
    spam_filter.for_user("ann").learn(PITCH, "spam")
    stored_vector = encoder_in(spam_filter.meaning.choice.folder(home)).vector(read_message(PITCH).excerpt).tobytes()
    cli("spam", "meaning", "off")
    assert verdicts(spam_filter) == verdicts(trained(lessons=LESSONS))
    assert not vector_ids(spam_filter)
    assert not any(stored_vector in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert not list(models_folder(home).iterdir())


def test_a_user_who_leans_keeps_what_they_taught(spam_filter):
    ann, plain = spam_filter.for_user("ann"), trained(lessons=LESSONS)
    assert verdicts(ann) == verdicts(spam_filter)
    before = verdicts(spam_filter)
    for user in (ann, plain_ann := plain.for_user("ann")):
        user.learn(PITCH, "spam")
    assert ann.classify(PITCH).label == "spam"
    np.testing.assert_allclose(margins(ann) - margins(spam_filter), margins(plain_ann) - margins(plain), atol=1e-5)
    assert verdicts(spam_filter) == before


def test_a_user_with_no_main_model_has_their_own_view(spam_filter):
    ann = trained(empty_like(spam_filter).for_user("ann"), LESSONS)
    np.testing.assert_allclose(margins(ann), margins(spam_filter), atol=1e-5)


def test_a_pooled_correction_reaches_the_main_models_view(spam_filter):
    spam_filter.pool.set_policy(None, ["ann"])
    before = second_margin(spam_filter, REWORDED_PITCH)
    spam_filter.for_user("ann").learn(PITCH, "spam")
    assert second_margin(spam_filter, REWORDED_PITCH) > before + 0.1
    spam_filter.for_user("ann").forget(PITCH)
    assert second_margin(spam_filter, REWORDED_PITCH) == pytest.approx(before, abs=0.005)


def test_provisional_lessons_teach_it_travel_in_an_export_and_can_be_erased(spam_filter, tmp_path):
    live = trained(empty_like(spam_filter), real("enron1", 0, 150))
    for raw, _ in real("enron1", 150, 450):
        live.deliver(raw)
    assert (provisional := np.count_nonzero(live.judge().own.second_view.ids < 0)) > 10

    live.export_lessons(tmp_path / "lessons")
    copy = Filter.in_memory(live.home)
    copy.import_lessons(tmp_path / "lessons")
    assert np.count_nonzero(copy.judge().own.second_view.ids < 0) == pytest.approx(provisional, rel=0.2)

    live.configure(learn_from_silence=False)
    assert min(id for _, id in vector_ids(live)) > 0
    assert live.judge().own.second_view.ids.min() > 0


def test_an_import_keeps_the_importers_own_choice(spam_filter, tmp_path):
    spam_filter.export_lessons(tmp_path / "lessons")
    with Filter(tmp_path / "new") as new, Filter(tmp_path / "used") as used:
        used.learn(PITCH, "spam")
        for each in (new, used):
            each.import_lessons(tmp_path / "lessons")
        assert used.meaning.choice is None
        assert "missing" in new.classify(PITCH).reason  # An import fetches nothing.
        new.meaning.turn_on()
        assert new.meaning.choice == spam_filter.meaning.choice
        np.testing.assert_allclose(margins(new), margins(spam_filter), atol=1e-3)


def test_backup_restore_and_repair(spam_filter, cli, tmp_path):
    before = verdicts(spam_filter)
    cli("spam", "backup", tmp_path / "backup")
    spam_filter.learn(PITCH, "spam")
    cli("spam", "restore", tmp_path / "backup")
    assert verdicts(spam_filter) == before
    cli("spam", "repair")
    assert not any("meaning" in verdict.reason for verdict in verdicts(spam_filter))
    np.testing.assert_allclose(margins(spam_filter), [verdict.margin for verdict in before], atol=0.05)


def test_two_hosts_share_it_through_postgresql(spam_filter, home, tmp_path):
    with postgresql(fsync=False) as server, Filter(home, store=server.url("postgres")) as first:
        first.train(LESSONS)
        first.meaning.turn_on(SMALL_MODEL)
        np.testing.assert_allclose(margins(first), margins(spam_filter), atol=1e-6)
        with Filter(tmp_path / "second", store=server.url("postgres")) as second:
            assert "missing" in second.classify(PITCH).reason
            second.meaning.turn_on()
            receipt = relabel(second, PITCH, "spam")
            assert second.meaning.resembles(REWORDED_PITCH)[0].subject == "Baldness cured"
            second.undo(receipt)
            np.testing.assert_allclose(margins(second), margins(spam_filter), atol=1e-6)
            for number in range(130):
                second.deliver(odd(number))
            second.deliveries.flush()
            assert min(id for _, id in vector_ids(second)) < 0
            second.meaning.turn_off()
            assert not vector_ids(second)


def test_another_model_never_meets_the_old_vectors(spam_filter, home, tmp_path):
    old = spam_filter.meaning.choice
    other = shutil.copytree(old.folder(home), tmp_path / "other")
    tokenizer = other / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace('"lowercase": true', '"lowercase": false'))
    spam_filter.for_user("ann").learn(PITCH, "spam")
    spam_filter.meaning.turn_on(other)
    assert spam_filter.meaning.choice.fingerprint != old.fingerprint
    assert not old.folder(home).exists()
    np.testing.assert_allclose(margins(spam_filter), margins(trained(empty_like(spam_filter), LESSONS)), atol=1e-5)
    assert spam_filter.for_user("ann").meaning.resembles(PITCH)[0].likeness > 0.999
