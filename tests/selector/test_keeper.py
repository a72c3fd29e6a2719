"""The keeper holds the models that may still win, in whatever order the results come."""

import os
from functools import partial

from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from sklearn_ddwub import DDWUBSelector
from sklearn_ddwub._search import ModelKeeper, OpenContest, RankedContest, Result, list_candidates
from sklearn_ddwub._search.results import Failure

CANDIDATES = list_candidates(SVC(), {"C": range(1, 9)})
# None stands for a candidate that fails.
RANKS = st.lists(st.none() | st.integers(0, 3), min_size=7, max_size=7).map(lambda r: [*r, 2])


def result_of(index, rank=0):
    if rank is None:
        return Result(index, None, failure=Failure("It failed.", before_test_rows=True))
    return Result(index, None, measurement="whole", model=partial(str, index))


def winner_by(ranks):
    return min((rank, index) for index, rank in enumerate(ranks) if rank is not None)[1]


@given(RANKS, st.permutations(range(8)))
def test_only_the_winner_is_kept_whole(ranks, order):
    contest = RankedContest(lambda result: ranks[result.index])
    keeper = ModelKeeper(contest, lambda _: "shrunk", CANDIDATES, folder=None)  # nothing is saved
    results = [result_of(index, ranks[index]) for index in order]
    for result in results:
        keeper.add(result)
    winner = winner_by(ranks)
    assert (contest.leader, keeper.model(winner)) == (winner, str(winner))
    assert [result.index for result in results if result.measurement == "whole"] == [winner]
    assert not any(result.model for result in results)


@given(RANKS, st.permutations(range(8)), st.integers(0, 8))
def test_a_worker_never_puts_the_winner_out(ranks, order, n_before):
    contest = RankedContest(lambda result: ranks[result.index])
    for index in order[:n_before]:
        contest.add(result_of(index, ranks[index]))
    leader, in_worker = contest.leader, contest.for_worker()
    beaten = {j for i in order[n_before:] for j in in_worker.add(result_of(i, ranks[i]))}
    assert winner_by(ranks) not in beaten
    assert len(set(order[n_before:]) - beaten) <= 1
    assert contest.leader == leader


def test_all_but_the_latest_model_of_an_open_contest_wait_on_disk(tmp_path):
    keeper = ModelKeeper(OpenContest(), None, CANDIDATES, tmp_path)
    for index in range(8):
        keeper.add(result_of(index))
    assert len(list(tmp_path.iterdir())) == 7
    assert [keeper.model(index) for index in range(8)] == list("01234567")


def test_with_workers_no_candidate_runs_in_this_process(classification):
    scoring = {"accuracy": "accuracy", "process": lambda *_: os.getpid()}
    search = DDWUBSelector(SVC(), {"C": [1, 2]}, scoring=scoring, refit="accuracy", n_jobs=2)
    assert os.getpid() not in search.fit(*classification).cv_results_["mean_test_process"]
