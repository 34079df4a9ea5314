"""A held-out score, and a comparison with the user's rule, in plain sentences."""

from collections.abc import Iterator

from sweeps.analysis.claims import Line
from sweeps.analysis.figures import counted, figure, with_interval
from sweeps.store.verdict import Tryout, Winner


def tryout_lines(best: Winner, whose: str = "") -> Iterator[Line]:
    """`whose` starts each sentence."""
    tryouts = {f"{whose}On {env}: ": each for env, each in best.tryouts.items()}
    if best.tryout:
        start = f"{whose}Normalised: " if tryouts else whose
        tryouts = {start: best.tryout} | tryouts
    for start, tryout in tryouts.items():
        if tryout.is_held_out:
            score = with_interval(tryout.score.mean, tryout.score.interval)
            yield "Held out", f"{start}{tryout.of} {score} with env.test_kwargs, {_how(tryout)}"
    for start, tryout in tryouts.items():
        if tryout.versus_rule:
            yield "Versus the rule", start + versus_rule(tryout)
    if best.why_no_tryout:
        yield "Not tried out", f"{whose}{best.why_no_tryout}"


def versus_rule(tryout: Tryout) -> str:
    gap, sign = tryout.versus_rule, tryout.sign
    assert gap and tryout.rule_score is not None
    finding = "Better" if gap.is_ahead(sign) else "Worse" if gap.is_behind(sign) else "No difference was shown"
    scores = f"{tryout.of} {figure(tryout.score.mean)} against {figure(tryout.rule_score)}"
    where = "on the same held-out episodes" if tryout.is_held_out else f"on the same episodes, {_how(tryout)}"
    return f"{finding}: {scores}, a difference of {with_interval(gap.mean, gap.interval)}, {where}"


def _how(tryout: Tryout) -> str:
    episodes = counted(tryout.episodes, "episode")
    who = f"{episodes} for each of {tryout.policies:,} policies" if tryout.policies > 1 else f"{episodes} of one policy"
    lost = f"; {tryout.lost:,} could not play, and got a poor score" if tryout.lost else ""
    return f"{who}, with {'greedy' if tryout.greedy else 'sampled'} actions{lost}"
