"""Every speed figure of docs/speed.md, beside the peers. It takes about 40 minutes on two quiet cores."""

from importlib import import_module

RUNS = (
    "convert",
    "convert --sizes 10000 --workers 2 --peers",
    "convert --sizes 10000 --cases coco --peers",
    "export --workers 2",
    "export --workers 2 --sizes 10000 --peers",
    "footage",
    "growth",
    "paste --frames 64",
    "crops",
    "horizon speed",
    "review",
    "scale --remember --commands augment --probability 0.02",
)


def main(argv: list[str]) -> None:
    for line in RUNS:
        print(f"\n## {line}\n", flush=True)
        name, *options = line.split()
        import_module(f"benchmarks.{name}").main(options)
