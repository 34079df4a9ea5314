"""Trains an arm at the setting of a rival that seems to beat it.

Two searches of one method find different settings, which often do differ on fresh seeds. So a method is called worse
only if it is also behind at the other's setting. A method is never behind itself there, except by the seeds' chance.
"""

from sweeps.config.options import MOST_TRIALS
from sweeps.evaluators.interface import Proposal
from sweeps.search.ledger import Ledger
from sweeps.search.stages import ArmResult
from sweeps.store.trial import Trial


class Crossings:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.trained: dict[int, tuple[ArmResult, ArmResult, Trial]] = {}  # by the trial's number

    def trial(self, behind: ArmResult, ahead: ArmResult) -> Trial:
        """On the seeds of its own confirmation, which stands in where there is no other setting or no score."""
        arm, own, ledger = behind.arm, behind.confirmation, self._ledger
        assert own
        params = arm.changed(own.params, arm.within_space(ahead.winner.params))
        if params is None or params == own.params:
            return own
        number = MOST_TRIALS * behind.winner.number + ahead.winner.number  # so an extension's winners get another
        if number not in self.trained:
            ledger.progress.add(own.runs)
            ledger.progress.stage(f"{arm.label}trying the setting of {ahead.arm.name}")
            seeds = range(own.seeds[0], own.seeds[-1] + 1)
            (trial,) = ledger.trials([Proposal("cross", number, params, arm.settings(params), seeds)])
            self.trained[number] = behind, ahead, trial
        trial = self.trained[number][-1]
        return trial if trial.scores else own
