"""Input that is wrong, or probably so, is named for what it is."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from sklearn_ddwub import bounds, certify, certify_counts, certify_predictions
from sklearn_ddwub.losses import SquaredError, ZeroOneLoss

WRONG = np.random.default_rng(0).random((300, 3)) < [0.2, 0.1, 0.12]
Y = np.arange(300) % 2
PREDICTED = Y[:, None] ^ WRONG
WORDS = np.array(["no", "yes"])[Y]
MASK = np.arange(900).reshape(300, 3) == 22  # row 7 of candidate 1
MASKED = np.ma.masked_array(PREDICTED, MASK)
SERIES = pd.Series(Y)
MIXED = pd.Series([1, "a", 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: certify(MASKED), "candidate 1 in row 7 is missing"),
        (lambda: certify(MASKED / 2, loss_range=(0, 1)), "candidate 1 in row 7 is missing"),
        (lambda: certify({"a": MASKED[:, 1]}), "'a' in row 7 is missing"),
        (lambda: certify_counts(MASKED[7], 100), "candidate 1, nan, is missing"),
        (lambda: certify_predictions(Y, MASKED), "Candidate 1.*masked.*row 7"),
        (lambda: certify_predictions(np.ma.array(WORDS, mask=MASK[:, 1]), WORDS), "y_true.*row 7"),
        (lambda: bounds.ddwub_replay(MASKED), "masked"),
        (lambda: certify({"a": SERIES, "b": Y, "c": SERIES[::-1]}), "'a' and 'c'.*indexes"),
        (lambda: certify_predictions(Y, {"a": SERIES, "b": SERIES[::-1]}), "different indexes"),
        (lambda: certify({"a": [0, 1, 0], "b": [0, 1]}), "'b' has 2 rows.*'a' has 3"),
        (lambda: certify({"a": 3}), "a value per row for candidate 'a'"),
        (lambda: certify([[0, 1], [0]]), "Item 1 of losses has length 1, but item 0 has 2"),
        (lambda: certify_predictions(Y, [Y, Y[1:]]), "length 299, but item 0 has 300"),
        (lambda: certify_counts([1234567.5], 10**7), r"1234567\.5, is not a whole"),
        (lambda: certify(pd.DataFrame(WRONG).assign(id="x")), "candidate 'id' must hold numbers"),
        (lambda: certify_predictions(MIXED, MIXED), "y_true mixes.*int and str"),
        (lambda: certify_predictions(Y, Y, classes=[0, "a"]), "classes mixes"),
    ],
)
def test_a_bad_table_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("names", ["abc", {"a", "b", "c"}])
def test_names_must_be_an_ordered_collection(names):
    with pytest.raises(TypeError, match=f"names must be a list.*got a {type(names).__name__}"):
        certify(WRONG, names=names)


def test_harmless_forms_give_the_plain_result():
    assert certify(np.ma.masked_array(WRONG, False)) == certify(WRONG)
    counts = {"a": 3, "b": 4}
    assert certify_counts(pd.DataFrame({"errors": counts}), 100) == certify_counts(counts, 100)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"scoring": f1_score}, r"make_scorer\(f1_score\)"),
        (Y, {"scoring": lambda y_true, y_pred: 0}, "CustomLoss"),
        (2 * PREDICTED - 1, {"scoring": "f1_macro"}, "mark each label with 0 or 1"),
        (Y, {"scoring": "explained_variance"}, "cannot be certified. Pass one of"),
        (Y, {"scoring": "f1", "loss": ZeroOneLoss()}, "not what `loss` measures"),
        (PREDICTED, {"scoring": "roc_auc"}, "several outputs"),
        (Y, {"scoring": "top_k_accuracy"}, "at least 3 classes, and got 2. If y_true lacks"),
        (np.arange(300) % 3, {"scoring": "roc_auc"}, r"exactly 2 classes, and got 3\.$"),
    ],
)
def test_a_refused_score_is_told_its_own_cause(y, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        certify_predictions(y, {"a": y}, **options)
    assert ("class" in str(caught.value)) == ("class" in message)


@pytest.mark.parametrize(
    ("y", "predicted", "stray"), [(Y + 1, Y, "0"), (WORDS, np.char.upper(WORDS), "'NO'")]
)
def test_labels_in_another_encoding_are_remarked_on(y, predicted, stray):
    text = str(certify_predictions(y, {"a": predicted}))
    assert "Check the input: most candidates do badly" in text
    assert f"candidate 'a' predicts {stray}, which is not among the classes" in text


def test_sound_predictions_raise_no_doubt():
    many = np.arange(300) % 30
    for found in (
        certify_predictions(Y, PREDICTED),
        certify_predictions(PREDICTED, {"a": PREDICTED}),
        certify_predictions(many, np.where(np.arange(300) < 100, many, 0)),
        certify_predictions(Y, np.where(WRONG, 2, Y[:, None]), classes=[0, 1, 2]),
        certify_predictions(Y, Y + 0.1, loss=SquaredError(cap=1)),
    ):
        assert "Check the input" not in str(found)


@pytest.mark.parametrize("scoring", ["precision", "recall", "f1", "roc_auc"])
def test_an_undefined_score_is_not_reported_as_measured(scoring):
    found = certify_predictions(np.zeros(50), np.zeros(50), scoring=scoring, classes=[0, 1])
    assert "is undefined on the 50 held-out rows" in str(found)
    assert not any(words in str(found) for words in ("was 0%", "constant", "Check the input"))
    row = found.to_frame().loc["facts"].loc["Held-out score"]
    assert row["value"] == "undefined on these rows"
    assert np.isnan(row["number"])
    assert "was 0%" in str(certify_predictions(Y, 1 - Y, scoring=scoring))


def test_the_fingerprint_depends_on_the_labels_and_not_their_type():
    def digests(*targets):
        return {certify_predictions(y, y).fingerprint for y in targets}

    assert len(digests(Y, Y * 1.0, Y == 1, Y.astype(np.float32), SERIES.astype("Int8"))) == 1
    assert len(digests(WORDS, pd.Series(WORDS), np.array(list(WORDS), object))) == 1
    assert len(digests(*(Y.astype("M8[D]").astype(f"M8[{unit}]") for unit in ("us", "ns")))) == 1
    assert len(digests(Y, 1 - Y, Y.astype(str), Y * 1e30, Y * 2e30)) == 5
