"""Makes one small change at a time to the search or the analysis, and lists those that no test notices.

usage: python -m benchmarks.mutants [COUNT [SEED [NUMBER ...]]]

It samples COUNT mutants, and runs all of them or those with the given numbers. A mutant exists only in the memory of a
forked process. It meets the tests that reach its line, the fastest and narrowest first, until one fails or they have
had 3 seconds. A slower test may yet kill a survivor, so mutants that are named by number have no such limit.
"""

import ast
import importlib.machinery
import math
import os
import random
import resource
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("sweeps/search", "sweeps/analysis")
SOURCES = sorted(path for folder in FOLDERS for path in (ROOT / folder).glob("*.py"))
# Each mutant imports these anew, since they hold names from the mutated module.
RELOADED = (*FOLDERS, "sweeps/explanation", "sweeps/driver", "tests")
TEST_SECONDS, HANG_SECONDS = 3, 120  # of CPU time

OPERATORS = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div,),
    ast.Div: (ast.Mult,),
    ast.FloorDiv: (ast.Mult,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
}
OPPOSITES = {"min": "max", "minimum": "maximum", "argmin": "argmax", "fmin": "fmax", "any": "all"}
OPPOSITES |= {b: a for a, b in OPPOSITES.items()}


class Mutant(NamedTuple):
    path: Path
    place: int  # of its node, in the order of `ast.walk`
    replacement: ast.AST
    lines: range | None  # of its statement; None outside a function
    description: str

    def code(self):
        tree = ast.parse(self.path.read_text())
        target, replacement = list(ast.walk(tree))[self.place], self.replacement

        class Replace(ast.NodeTransformer):
            def visit(self, node):
                return ast.copy_location(replacement, node) if node is target else self.generic_visit(node)

        return compile(ast.fix_missing_locations(Replace().visit(tree)), self.path, "exec")


def replacements(node):
    def changed(**fields):
        return type(node)(**dict(ast.iter_fields(node)) | fields)

    def is_sign(operand):
        return ast.unparse(operand).endswith("sign")

    match node:
        case ast.Compare(ops=ops):
            for place, op in enumerate(ops):
                yield from (changed(ops=[*ops[:place], new(), *ops[place + 1 :]]) for new in OPERATORS[type(op)])
        case ast.BinOp(left, ast.Mult(), right) if is_sign(left) or is_sign(right):  # to divide by it changes nothing
            yield right if is_sign(left) else left
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (changed(op=new()) for new in OPERATORS.get(type(op), ()))
        case ast.UnaryOp(ast.USub() | ast.Not() | ast.Invert(), operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(float(value)):
            yield ast.Constant(2 * value or 1.0)
        case ast.Name(name) if name in OPPOSITES:
            yield changed(id=OPPOSITES[name])
        case ast.Attribute(attr=name) if name in OPPOSITES:
            yield changed(attr=OPPOSITES[name])


def mutants_of(path):
    tree = ast.parse(path.read_text())
    nodes, lines = list(ast.walk(tree)), {}
    for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
        for statement in (node for part in function.body for node in ast.walk(part) if isinstance(node, ast.stmt)):
            end = statement.body[0].lineno if hasattr(statement, "body") else statement.end_lineno + 1
            lines |= dict.fromkeys(ast.walk(statement), range(statement.lineno, end))  # inner statements come later
    # `strict=True` in `zip` and the like guard against faults, and compute nothing.
    guards = {node.value for node in nodes if isinstance(node, ast.keyword) and node.arg in ("strict", "frozen")}
    for place, node in enumerate(nodes):
        for new in () if node in guards else replacements(node):
            where = f"{path.relative_to(ROOT)}:{node.lineno}:{node.col_offset}"
            yield Mutant(path, place, new, lines.get(node), f"{where}  {ast.unparse(node)}  ->  {ast.unparse(new)}")


class Coverage:
    """A plugin of pytest that records the CPU time of each test, and the lines that it reaches."""

    def __init__(self):
        self.seconds, self._lines, self._tests = {}, {}, defaultdict(set)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        files, reached = set(map(str, SOURCES)), set()

        def on_line(frame, event, argument):
            reached.add((frame.f_code.co_filename, frame.f_lineno))
            return on_line

        start = time.process_time()
        sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename in files else None)
        try:
            return (yield)
        finally:
            sys.settrace(None)
            self.seconds[item.nodeid], self._lines[item.nodeid] = time.process_time() - start, len(reached)
            for file, line in reached:
                self._tests[Path(file), line].add(item.nodeid)

    def tests_for(self, mutant, most_seconds):
        """A constant or a default may matter to any test that enters its file."""
        lines = mutant.lines or range(len(mutant.path.read_text().splitlines()) + 1)
        reaching = {test for line in lines for test in self._tests[mutant.path, line]}
        chosen, seconds = [], 0
        for test in sorted(reaching, key=lambda test: self.seconds[test] * self._lines[test]):
            if seconds < most_seconds:
                chosen.append(test)
                seconds += self.seconds[test]
        return chosen


def run_tests(tests, folder, *plugins):
    options = ["-qx", "--tb=line", "-p", "no:cacheprovider", f"--basetemp={folder}/tests"]
    return pytest.main([*options, *(str(ROOT / test) for test in tests)], plugins)


def forget_modules():
    folders = tuple(str(ROOT / folder) for folder in RELOADED)
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__dict__", {}).get("__file__") or "").startswith(folders):
            del sys.modules[name]


def pass_in_a_fork(tests, folder, mutant=None):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        if mutant:
            install(mutant)
        status = run_tests(tests, folder)
    finally:
        os._exit(status)


def install(mutant):
    """Also silences this process, and ends it if the mutant makes it hang."""
    loader, get_code = importlib.machinery.SourceFileLoader, importlib.machinery.SourceFileLoader.get_code
    loader.get_code = lambda self, name: mutant.code() if self.path == str(mutant.path) else get_code(self, name)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    resource.setrlimit(resource.RLIMIT_CPU, (HANG_SECONDS, HANG_SECONDS))


def main(folder, count=300, seed=0, *numbers):
    every = [mutant for path in SOURCES for mutant in mutants_of(path)]
    sample = [every[index] for index in sorted(random.Random(seed).sample(range(len(every)), count))]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    coverage, fates = Coverage(), Counter()
    status = run_tests([f"tests/{part}" for part in FOLDERS], folder, coverage)  # this also imports the libraries
    forget_modules()
    if status or not pass_in_a_fork(coverage.seconds, folder):  # or every mutant would count as killed
        sys.exit("The tests fail without a mutant.")
    for number in numbers or range(count):
        mutant, fate = sample[number], "not reached"
        if tests := coverage.tests_for(mutant, math.inf if numbers else TEST_SECONDS):
            fate = "survived" if pass_in_a_fork(tests, folder, mutant) else "killed"
        fates[fate] += 1
        if fate != "killed":
            print(f"{number:3} {fate}: {mutant.description}", flush=True)
    print(f"Of {len(every):,} possible mutants: {', '.join(f'{total} {name}' for name, total in fates.items())}")


if __name__ == "__main__":
    # Before NumPy and torch load: a pool of threads does not survive a fork, and the child would wait for it forever.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as scratch:
        main(scratch, *map(int, sys.argv[1:]))
