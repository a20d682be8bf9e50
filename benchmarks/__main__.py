"""`python -m benchmarks NAME [OPTIONS]` runs one benchmark. Without a name, it lists them."""

import ast
import importlib
import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as for the peers: idle threads would count as CPU time

SOURCES = {path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
BENCHMARKS = {name: text for name, text in SOURCES.items() if "\ndef main(" in text}

if len(sys.argv) > 1 and sys.argv[1] in BENCHMARKS:
    importlib.import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:])
else:
    print(__doc__, end="\n\n")
    for name, text in BENCHMARKS.items():
        print(f"  {name:<16} {(ast.get_docstring(ast.parse(text)) or ' ').splitlines()[0]}")
