import ast
import subprocess
import sys
from pathlib import Path

import ivr

LAYERS = [{"audio"}, {"scoring"}, {"store", "training"}, {"access"}, {"dialog"}, {"pbx"}, {"web", "sandbox"}, {"cli"}]
HEIGHT = {package: height for height, packages in enumerate(LAYERS) for package in packages}
ROOT = Path(ivr.__file__).parent


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "ivr" and len(name) > 1 and name[1] in HEIGHT)


def test_imports_point_downwards():
    wrong = [
        (str(path.relative_to(ROOT)), other)
        for package, height in HEIGHT.items()
        for path in (ROOT / package).rglob("*.py")
        for other in imported_packages(path)
        if other != package and HEIGHT[other] >= height
    ]
    assert wrong == []


def test_help_loads_no_heavy_library():
    program = "import sys, ivr.cli.main; print(*{'numpy', 'sqlalchemy', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"
