"""Writes a trained policy as a folder that runs without this package, and that MLflow can log as a model.

policy.npz         the weights, the normalisation and the spaces, as plain data
code/              `reinforce_policy`, which loads it, and all that this imports
MLmodel            so that `mlflow.pyfunc.load_model` takes the folder
requirements.txt
"""

import json
import platform
import shutil
import uuid
from importlib import resources
from importlib.metadata import version
from pathlib import Path

from reinforce import generators
from reinforce.config import values
from reinforce.config.imports import module_form
from reinforce.envs import actions
from reinforce.errors import ReinforceError
from reinforce.export import inputs, loader, plain_spaces
from reinforce.export.contents import contents
from reinforce.export.saved import SavedPolicy
from reinforce.export.user_code import user_code
from reinforce.files import replacing, write_arrays, write_text

# The modules that a model carries a copy of, and their names there.
_CARRIED = {
    loader: "reinforce_policy",
    inputs: "reinforce_inputs",
    plain_spaces: "reinforce_spaces",
    actions: "reinforce_actions",
    values: "reinforce_values",
    generators: "reinforce_generators",
}
_CELL = "reinforce_cell"  # carried only with a user's module, since it imports torch
_MLMODEL = """\
flavors:
  python_function:
    loader_module: reinforce_policy
    data: policy.npz
    code: code
    python_version: {python}
signature:
  inputs: null
  outputs: null
  params: '{params}'
metadata:
  greedy: {greedy}
  why_it_samples: {why_it_samples}
"""


def write_model(saved: SavedPolicy, folder: Path, why_it_samples: str | None = None) -> None:
    """The folder appears whole or not at all, in place of any earlier one. Without a reason, `predict` is greedy."""
    code, packages = _loader_code(), {"gymnasium", "numpy"}
    if saved.settings.policy.name == "module":
        files, needed = user_code(module_form("policy.module", str(saved.settings.policy.module)))
        code |= files | {Path(f"{_CELL}.py"): resources.files("reinforce.policies").joinpath("cell.py").read_bytes()}
        packages |= needed | {"torch"}
        if values.needs_omegaconf(repr(saved.settings.policy.kwargs)):
            packages.add("omegaconf")
    # A local version, such as torch's +cpu, is on no index that pip knows.
    requirements = "".join(f"{name}=={version(name).partition('+')[0]}\n" for name in sorted(packages))

    header, arrays = contents(saved.settings, saved.policy, saved.arrays)
    flags = {"greedy": why_it_samples is None} | ({"reset": False} if header["memory_size"] else {})
    params = [{"name": name, "type": "boolean", "default": on, "shape": None} for name, on in flags.items()]
    description = _MLMODEL.format(
        params=json.dumps(params),
        python=platform.python_version(),
        greedy=json.dumps(why_it_samples is None),
        why_it_samples=json.dumps(why_it_samples),
    )

    new, old = (folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}.partial") for _ in range(2))
    try:
        write_arrays(new / "policy.npz", header | {"why_it_samples": why_it_samples}, arrays)
        write_text(new / "requirements.txt", requirements)
        write_text(new / "MLmodel", description)
        for name, source in code.items():
            with replacing(new / "code" / name) as file:
                file.write(source)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    except OSError as error:
        raise ReinforceError(f"Cannot write {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _loader_code() -> dict[Path, bytes]:
    code = {}
    for module, name in _CARRIED.items():
        source = Path(str(module.__file__)).read_bytes()
        for imported, renamed in _CARRIED.items():
            source = source.replace(f"from {imported.__name__} import".encode(), f"from {renamed} import".encode())
        code[Path(f"{name}.py")] = source.replace(
            b"from reinforce.policies.cell import", f"from {_CELL} import".encode()
        )
    return code
