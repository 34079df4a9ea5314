"""The verdict in plain sentences. The terminal, the report and MLflow all show these."""

import math
from typing import Any

from reinforce.config.schema import Flat, spell


def figure(value: float, interval: list[float] | None = None) -> str:
    """Four significant digits, or fewer where the interval makes the last ones noise."""
    precision = max(abs(value) / 1000, (interval[1] - interval[0]) / 20 if interval else 0)
    decimals = min(max(-math.floor(math.log10(precision)), 0), 8) if precision else 0
    return f"{value:,.{decimals}f}"


def with_interval(value: float, interval: list[float] | None) -> str:
    if interval is None:
        return figure(value)
    decimals = len(figure(value, interval).partition(".")[2])
    return "{:,.{n}f} (95% interval {:,.{n}f} to {:,.{n}f})".format(value, *interval, n=decimals)


def setting(params: Flat) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in params.items()) or "the one given"


def describe(verdict: dict[str, Any]) -> dict[str, Any]:
    """`lines`, as pairs of a heading and a sentence; and a `headline` that fits one line."""
    best, is_sweep = verdict["best"], verdict["kind"] == "sweep"
    lines = [("Best setting", f"{setting(best['params'])} (trial {best['trial']})")] if is_sweep else []
    lines += [("Score", _score(verdict)), ("Scored by", verdict["objective"]["description"])]
    if is_sweep:
        raced = "the race was skipped" if best["race_score"] is None else f"{figure(best['race_score'])} in the race"
        lines.append(
            ("Tuning score", f"{figure(best['tuning_score'])} in the search; {raced}. Choosing inflates these.")
        )
    lines.append(("Random policy", figure(verdict["random_score"])))
    if best["learned"] is False and not verdict["best_run"]["diverged"]:
        lines.append(
            ("Nothing learned", "The score is not clearly better than the random policy's. Try a larger budget.")
        )
    if is_sweep:
        lines += _findings(verdict)
    lines += _best_run(verdict)

    headline = f"Best {setting(best['params'])}: " if is_sweep else ""
    headline += "not confirmed" if best["score"] is None else f"score {with_interval(best['score'], best['interval'])}"
    if best["learned"] is False:
        headline += "; nothing learned"
    elif is_sweep and verdict["gamma_curve"]:
        headline += f"; {_tied(verdict)}"
    return {"lines": lines, "headline": headline}


def _score(verdict: dict[str, Any]) -> str:
    best = verdict["best"]
    if best["score"] is None:
        return "Not confirmed, as sweep.confirm_seeds=0."
    seeds = f"{best['seeds']} {'fresh ' * (verdict['kind'] == 'sweep')}seed{'s' * (best['seeds'] > 1)}"
    text = f"{with_interval(best['score'], best['interval'])} on {seeds}"
    if best["solved"] is not None:
        text += f"; {'solved' if best['solved'] else 'not solved'} (the bar is {verdict['solved_above']:g})"
    return text


def _tied(verdict: dict[str, Any]) -> str:
    low, high = verdict["gamma_curve"]["tied"]
    if not verdict["effects"]["gamma"]["mattered"]:
        return "no effect of gamma was shown"
    return f"gamma from {low:g} to {high:g} cannot be told from the best" if low < high else "no other gamma ties"


def _findings(verdict: dict[str, Any]) -> list[tuple[str, str]]:
    lines, effects = [], verdict["effects"]
    mattered = sorted((key for key in effects if effects[key]["mattered"]), key=lambda key: -effects[key]["importance"])
    if verdict["gamma_curve"]:
        low, high = verdict["gamma_curve"]["tied"]
        tied = (
            f"{low:g} to {high:g} cannot be told from the best" if low < high else f"no other value ties with {low:g}"
        )
        lines.append(("Gamma", f"{tied} (an estimate)"))
    if mattered:
        idle = [key for key in effects if key not in mattered]
        text = ", ".join(f"{key} (p = {effects[key]['p']:.2g})" for key in mattered)
        lines.append(("What mattered", text + (f". No effect was shown for {', '.join(idle)}." if idle else "")))
    elif any(effect["p"] is None for effect in effects.values()):
        lines.append(("What mattered", "There are too few trials and seeds to tell."))
    elif effects:
        lines.append(
            ("Nothing differs", f"No effect of {' or '.join(effects)} was shown in {verdict['trials']} trials.")
        )
    for key, bound in verdict["bounds"].items():
        lines.append(
            ("On a bound", f"{key} lies at the {bound['side']} end of its range. Widen it: {bound['command']}")
        )
    for arm in verdict["arms"] if len(verdict["arms"]) > 1 else []:
        best = arm["best"]
        params = dict(best["params"])
        name = params.pop("algorithm")
        text = "not confirmed" if best["score"] is None else with_interval(best["score"], best["interval"])
        gap = f"; against the best, {with_interval(*arm['versus_best'].values())}" if "versus_best" in arm else ""
        lines.append((name, f"{text}{f' with {setting(params)}' * bool(params)}{gap}"))
        if gap and min(verdict["objective"]["sign"] * end for end in arm["versus_best"]["interval"]) > 0:
            lines.append(("Overturned", f"On fresh seeds {name} beats the winner of the race. Use: {best['command']}"))
    return lines


def _best_run(verdict: dict[str, Any]) -> list[tuple[str, str]]:
    run = verdict["best_run"]
    if run["diverged"]:
        return [("Diverged", "Every seed of this setting diverged. Lower lr, or set clip_norm.")]
    if "evaluation" not in run:
        return [("Best run", f"seed {run['seed']}, which scored {figure(run['score'])}")] * (
            verdict["best"]["seeds"] > 1
        )
    played = run["evaluation"]
    text = (
        f'seed {run["seed"]} of the MLflow run "{run["label"]}". This one policy returns '
        f"{with_interval(played['score'], played['interval'])} on {played['episodes']} fresh Gymnasium episodes"
    )
    return [("Best run", text + ", played greedily" * played["greedy"])]
