"""Each package imports only those that are listed before it, and no modules import each other."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers import ROOT

LAYERS = {
    "runtime/yawgate": "config io inference detection ellipse calibration tracking gate sources "
    "sinks service review setup bulk cli",
    "train/yawgate_train": "data export fitting evaluation networks cli",
}


def get_module_name(path, root):
    return ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")


def find_imports(path, root):
    """Yield the dotted name of everything that the file imports, in functions too."""
    package = ".".join(path.relative_to(root.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def build_import_graph(root):
    """Return the modules of the package that each of its modules imports."""
    paths = {get_module_name(path, root): path for path in root.rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        names = set(find_imports(path, root)) - {f"{root.name}.__version__"}
        assert root.name != "yawgate" or not any(n.startswith("yawgate_train") for n in names)
        graph[module] = {n if n in paths else n.rpartition(".")[0] for n in names} & paths.keys()
    return graph


@pytest.mark.parametrize("package", LAYERS)
def test_imports_follow_the_layers(package):
    root, layers = ROOT / package, LAYERS[package].split()
    assert {path.parent.name for path in root.glob("*/__init__.py")} <= set(layers)
    assert len(list(root.glob("*.py"))) <= 10

    def get_rank(module):
        if module in (root.name, f"{root.name}.__main__"):
            return len(layers)  # the public names come from every layer
        layer = module.split(".")[1]
        return layers.index(layer) if layer in layers else -1

    violations = [
        (module, imported)
        for module, imports in build_import_graph(root).items()
        for imported in imports
        if get_rank(imported) > get_rank(module)
    ]
    assert not violations


@pytest.mark.parametrize("package", LAYERS)
def test_imports_have_no_cycle(package):
    graph = build_import_graph(ROOT / package)
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)
