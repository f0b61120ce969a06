import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import ivr

LAYERS = [
    {"audio"},
    {"scoring"},
    {"store", "training"},
    {"access"},
    {"dialog"},
    {"pbx"},
    {"node"},
    {"web", "sandbox"},
    {"cli"},
]
HEIGHT = {package: height for height, packages in enumerate(LAYERS) for package in packages}
ROOT = Path(ivr.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in ROOT.rglob("*.py")
}


def imports(module):
    """Also those inside functions and those for type checking alone."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (name if (name := f"{node.module}.{each.name}") in TREES else node.module for each in node.names)


def package_of(module):
    return [*module.split("."), ""][1] if module in TREES else ""


def test_imports_point_downwards():
    wrong = [
        (module, other)
        for module in TREES
        for other in imports(module)
        if package_of(other) != package_of(module) in HEIGHT
        if HEIGHT.get(package_of(other), -1) >= HEIGHT[package_of(module)]
    ]
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({module: set(imports(module)) & TREES.keys() for module in TREES}).static_order()
    assert set(order) == TREES.keys()


def test_only_the_store_queries_the_database():
    outside = [module for module in TREES if package_of(module) != "store"]
    assert [module for module in outside if any(name.startswith("sqlalchemy") for name in imports(module))] == []
    assert [module for module in outside if package_of(module) == "access" and "session." in code(module)] == []


def code(module):
    return " ".join(ast.unparse(node) for node in ast.walk(TREES[module]) if isinstance(node, ast.Attribute))


def test_a_calls_state_is_changed_only_by_its_owner():
    written = [
        (module, ast.unparse(node))
        for module in TREES
        for node in ast.walk(TREES[module])
        if package_of(module) == "access" and isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if ast.unparse(node).startswith(("call.", "record."))
    ]
    assert written == []


def test_no_folder_is_crowded():
    modules = Counter(path.parent for path in ROOT.rglob("[a-z]*.py"))
    assert {folder: count for folder, count in modules.items() if count > 17} == {}


def test_help_loads_no_heavy_library():
    program = "import sys, ivr.cli.main; print(*{'numpy', 'sqlalchemy', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"
