"""One function for each subcommand. Each returns what `--json` prints, or else prints for a person."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from reinforce.config.schema import FLAG, TEXT, one_of, whole
from sweeps.driver.command import carry_out
from sweeps.driver.resuming import plan_to_resume
from sweeps.driver.words import key_of, name_and_overrides, read_overrides, typed_values
from sweeps.results import Results
from sweeps.store.folder import Store

Json = dict[str, Any] | None


def train(arguments: Namespace) -> Json:
    return _plan_and_run("train", arguments)


def sweep(arguments: Namespace) -> Json:
    return _plan_and_run("sweep", arguments)


def resume(arguments: Namespace) -> Json:
    plan, store = plan_to_resume(arguments.words)
    return _show(arguments, *carry_out(plan, arguments.typed, store=store))


def list_results(arguments: Namespace) -> Json:
    from sweeps.listing import find_results

    found = find_results(arguments.words)
    if not arguments.json:
        from sweeps.cli.terminal import print_list

        print_list(found, is_filtered=bool(arguments.words))
    return {"results": [{key: value for key, value in vars(each).items() if key != "typed"} for each in found]}


def tag(arguments: Namespace) -> None:
    from sweeps.driver import tagging

    name, overrides = name_and_overrides(arguments.words)
    store = Store.find(name)
    tagging.tag(store, overrides)
    print(f"Tagged {store.name}.")


def evaluate(arguments: Namespace) -> Json:
    from sweeps.analysis.figures import counted, figure, with_interval
    from sweeps.results.playing import is_a_change

    name, overrides = name_and_overrides(arguments.words)
    changes = [word for word in overrides if is_a_change(key_of(word))]
    allowed = ["episodes", "greedy", "seed", "gif", "window", "trust", "env", "env.*", "test", "reference"]
    values = read_overrides([word for word in overrides if word not in changes], allowed, "evaluate")
    results = Results.load(Store.find(name), trust=values.get("trust", False))
    seed, greedy = values.get("seed"), values.get("greedy", False)
    gif, window = values.get("gif"), FLAG.check("window", values.get("window", False))
    figures = results.evaluate(values.get("episodes", 100), *changes, greedy=greedy, seed=seed)
    if not arguments.json:
        how = f"{counted(figures['episodes'], 'fresh episode')}, with {'greedy' if greedy else 'sampled'} actions"
        print(f"Mean return {with_interval(figures['score'], figures['interval'])} on {how}")
        if versus := figures.get("versus_reference"):
            lead = with_interval(versus["difference"], versus["interval"])
            print(f"The rule returns {figure(versus['reference_score'])} on the same. The policy less the rule: {lead}")
    if gif or window:
        from reinforce.export.rendering import record_gif, show_window

        if gif:
            path = Path(f"{results.name}.gif") if gif is True else Path(TEXT.check("gif", gif))
            record_gif(results.policy(seed, *changes), path, greedy=greedy)
            print(f"Wrote {path}")
        if window:
            show_window(results.policy(seed, *changes), episodes=values.get("episodes", 3), greedy=greedy)
    return figures


def report(arguments: Namespace) -> Json:
    from sweeps.report import write_comparison, write_report
    from sweeps.report.images import FORMATS

    options = [word for word in arguments.words if word.startswith(("trust=", "charts=", "sweep.reference_scores"))]
    trusting = [word for word in options if word.startswith("trust=")]
    trust = FLAG.check("trust", read_overrides(trusting, ["trust"], "report").get("trust", False))
    formats = [kind for word in options if word.startswith("charts=") for kind in word.partition("=")[2].split(",")]
    charts = [one_of(*FORMATS).check("charts", kind) for kind in formats]
    references = [word for word in options if word.startswith("sweep.")]
    stores = [Store.find(name) for name in arguments.words if name not in options] or [Store.find()]
    if len(stores) > 1 or references:
        summary = write_comparison(stores, charts, typed_values(references))
    else:
        summary = {"report": str(write_report(stores[0], trust=trust, charts=charts))}
    if not arguments.json:
        print(*summary.get("lines", []), summary["report"], sep="\n")
    return summary


def sync(arguments: Namespace) -> None:
    from sweeps.tracking import tracker

    stores = [Store.find(name) for name in arguments.words] or Store.all() or [Store.find()]
    for store, links in tracker.sync(stores, trust_stamps=not arguments.words):
        print(f"{store.name} is in MLflow: {links['Charts']}")


def ui(arguments: Namespace) -> None:
    from sweeps.tracking.ui import serve

    port = read_overrides(arguments.words, ["port"], "ui").get("port")
    serve(None if port is None else whole(1, 65535).check("port", port))


def _plan_and_run(kind: str, arguments: Namespace) -> Json:
    from sweeps.config.builder import make_plan

    plan = make_plan(kind, arguments.words, arguments.config_dir)
    if arguments.cfg:
        from sweeps.cli.manual import resolved_config

        print(resolved_config(plan), end="")
        return None
    if arguments.dry_run:
        from sweeps.cli.terminal import print_dry_run
        from sweeps.driver.dry_run import dry_run

        found = dry_run(plan)
        if not arguments.json:
            print_dry_run(found)
        return found
    return _show(arguments, *carry_out(plan, arguments.typed))


def _show(arguments: Namespace, store: Store, links: dict[str, str]) -> Json:
    if arguments.json:
        return Results(store).to_json() | {"links": links}
    from sweeps.cli.terminal import print_results

    print_results(Results(store), links)
    return None
