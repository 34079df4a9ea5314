"""Records the way that Python takes through a user's function."""

import gc
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

_LIBRARIES = ("reinforce", "torch", "numpy")  # which do take other ways for stand-ins than for tensors


class Traced:
    """Calls `function`. `paths` has, for each call, every instruction that it and the user's code under it ran."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.paths: list[list[tuple[CodeType, int]]] = []

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        self.paths.append([])
        caller = sys._getframe()
        caller.f_trace_opcodes = True  # Python 3.12 reports instructions only if a frame has asked before `settrace`
        self._frames = {caller}
        tracer, collects = sys.gettrace(), gc.isenabled()
        gc.disable()  # or a finaliser could join the path
        sys.settrace(self._enter)
        try:
            return self._function(*arguments, **keywords)
        finally:
            sys.settrace(tracer)
            if collects:
                gc.enable()

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if frame.f_back not in self._frames or package in _LIBRARIES:
            return None
        self._frames.add(frame)
        frame.f_trace_opcodes = True
        return self._step

    def _step(self, frame: FrameType, event: str, argument: Any) -> Any:
        self.paths[-1].append((frame.f_code, frame.f_lasti))
        return self._step
