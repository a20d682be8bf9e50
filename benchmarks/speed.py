"""Every speed figure of docs/speed.md, beside the peers. It takes about an hour on two quiet cores."""

from . import convert, export, horizon, paste, review, scale


def main(argv: list[str]) -> None:
    for module in (convert, export, paste, horizon, review, scale):
        print(f"\n## {module.__name__.rpartition('.')[2]}\n", flush=True)
        module.main([])
