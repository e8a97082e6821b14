"""Fails if Rust files in a folder import each other in a circle.

    scripts/import_cycles.py FOLDER...

An import counts for the file that defines the name, however many `pub use` lines lie between.
Tests are left out, since they may import anything.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

USE = re.compile(r"^\s*(?:pub(?:\([^)]*\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def source_of(file: Path) -> str:
    code = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
    return re.sub(r"//.*|pub\(in [^)]*\)", "", code)


def expand(tree: str) -> Iterator[Module]:
    """Each path of a `use` tree, such as `a::{b, c::{d, e}}`."""
    stack: list[Module] = []
    path: Module = ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\bas \w+", "", tree) + ","):
        if token == "{":
            stack.append(path)
        elif token in ",}":
            if path != (stack[-1] if stack else ()):
                yield path
            if token == "}":
                stack.pop()
            path = stack[-1] if stack else ()
        else:
            path = (*path, token)


class Crate:
    def __init__(self, root: Path) -> None:
        self.files: dict[Module, Path] = {}
        for file in sorted(root.rglob("*.rs")):
            *folders, name = file.relative_to(root).with_suffix("").parts
            if name not in ("main", "tests"):
                self.files[tuple(folders) if name in ("mod", "lib") else (*folders, name)] = file

    def resolve(self, module: Module, path: Module) -> Module | None:
        """The module that defines `path` as `module` writes it. None for another crate's."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.files:
            return None
        for name in path:
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.files:
                module = (*module, name)
            elif name != "self":
                return self.definition(module, name)
        return module

    def definition(self, module: Module, name: str) -> Module | None:
        for tree in USE.findall(source_of(self.files[module])):
            for path in expand(tree):
                if path[-1] == name:
                    return self.resolve(module, path)
        return module

    def imports(self, module: Module) -> set[Module]:
        code = source_of(self.files[module])
        paths = [path for tree in USE.findall(code) for path in expand(tree)]
        paths += [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]
        targets = (self.resolve(module, path) for path in paths)
        return {target for target in targets if target is not None and target != module}


def main() -> int:
    failed = False
    for folder in map(Path, sys.argv[1:]):
        crate = Crate(next(path for path in (folder, *folder.parents) if path.name == "src"))
        modules = [module for module, file in crate.files.items() if file.is_relative_to(folder)]
        try:
            graphlib.TopologicalSorter({module: crate.imports(module) for module in modules}).prepare()
        except graphlib.CycleError as error:
            print("import cycle:", " <- ".join(str(crate.files[module]) for module in error.args[1]))
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
