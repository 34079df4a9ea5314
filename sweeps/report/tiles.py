"""The large figures at the top of a page."""

from reinforce.config.schema import Role, spell
from reinforce.config.settings import SETTINGS
from sweeps.analysis.figures import figure, setting, with_interval
from sweeps.report.page import Tile
from sweeps.store.verdict import Verdict, Winner


def score_tile(heading: str, best: Winner) -> Tile:
    if best.score is None:
        return Tile(heading, "–", "not confirmed")
    score, _, interval = with_interval(best.score, best.interval).partition(" (")
    why_none = "one seed" if best.seeds - best.failed == 1 else "equal scores"
    return Tile(heading, score, interval.rstrip(")") or f"{why_none}, so no interval")


def tiles(verdict: Verdict) -> list[Tile]:
    best = verdict.best
    if verdict.kind == "train":
        found = [score_tile("Score", best)]
        if verdict.random_score is not None:
            found.append(Tile("Random policy", figure(verdict.random_score)))
        for key in SETTINGS.with_role(Role.DISCOUNT, Role.LEARNING_RATE):
            if key in best.settings:
                found.append(Tile(key, spell(best.settings[key])))
        return found
    if verdict.tunes_environments_apart:
        return [
            score_tile(f"{own.leader.name} {setting(own.leader.tuned)}", own.best) for own in verdict.by_environment()
        ]
    score = score_tile("Normalised score on fresh seeds" if verdict.best_runs else "Score on fresh seeds", best)
    if best.learned is False:
        return [Tile("Verdict", "Nothing learned"), score]
    return [*(_key_tile(verdict, key) for key in best.params), score]


def _key_tile(verdict: Verdict, key: str) -> Tile:
    was_chosen = verdict.leader.trials > 1 or key in verdict.leader.fixed
    return Tile(f"Best {key}" if was_chosen else key, spell(verdict.best.params[key]), _standing(verdict, key))


def _standing(verdict: Verdict, key: str) -> str:
    """How far to trust the winner's value of this key."""
    findings = verdict.leader
    if key not in findings.effects:
        gaps = [arm.versus_best for arm in verdict.arms if arm.versus_best]
        leads = gaps and all(gap.is_behind(verdict.objective.sign) for gap in gaps)
        return "ahead of the others" if leads else "no lead was shown"
    effect = findings.effects[key]
    if key in findings.bounds:
        return f"near the {findings.bounds[key].side} end of its range"
    if key in SETTINGS.with_role(Role.DISCOUNT) and len(set(findings.tied_gamma or ())) > 1:
        return "tied from {:g} to {:g}".format(*findings.tied_gamma or ())
    if effect.mattered:
        return "it mattered"
    if any(ablation.is_vague for ablation in findings.ablations if ablation.key == key):
        return "too few seeds to tell"
    return "not measured" if effect.at_most is None and effect.p is None else "no effect was shown"
