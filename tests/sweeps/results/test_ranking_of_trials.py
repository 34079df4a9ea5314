from sweeps.results.ranking import ranked_histories
from sweeps.store.trial import Trial


def trial(stage, number, score, state="complete"):
    return Trial(stage, number, {}, {}, "", state, [0], [score], None, None, 1, 1.0, 0.0, 1.0)


def test_a_latecomer_to_the_race_ranks_by_the_stage_that_it_reached():
    trials = [
        *(trial("search", number, 10.0 - number) for number in range(5)),
        trial("race1", 0, 9.0),
        trial("race2", 1, 5.0),  # it skipped the first round
        trial("race2", 2, 8.0, "diverged"),
        trial("explain", 3, 99.0),  # that stage numbers its trials anew
    ]
    ranked = ranked_histories(trials, sign=1, winner=4)
    assert [history[0].number for history in ranked] == [4, 1, 0, 3, 2]
