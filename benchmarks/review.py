"""The review page on 50,000 samples of 2048×1024 with 8 pastes each, timed in Chromium.

A few rendered streets are pasted on, and their files are linked under every name. No sample shares a
thumbnail or a browser cache entry with another. Cold means that neither index nor thumbnails are cached.

Usage: python -m benchmarks review [SAMPLES]
"""

from __future__ import annotations

import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from playwright.sync_api import Browser, Page, sync_playwright

import maritime_data as md
from maritime_data.augment import PasteOptions, augment_dataset
from maritime_data.dataset.manifest import MANIFEST, records_path, sample_paths
from maritime_data.jobs import link_file, write_file
from maritime_data.synthetic import write_street

from .common import COMMAND, print_table, workspace

SCENES = 6
WINDOW = (1440, 860)
STEPS = 30
LOOK_MS = 500
"""How long a reviewer looks at a sample: several times less than a thousand pastes an hour allow."""

PAGE_SHOWN = """() => {
    const images = [...document.querySelectorAll(".tile img")];
    return images.length && images.every((image) => image.naturalWidth) && performance.now();
}"""
TIME_A_KEY = """async (key) => {
    const start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    while (document.body.ariaBusy === "true") await new Promise((resolve) => setTimeout(resolve, 1));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


def large_dataset(folder: Path, count: int) -> Path:
    write_street(folder / "source", SCENES, size=(2048, 1024), val_share=0)
    md.convert(folder / "source", folder / "plain")
    augment_dataset(folder / "plain", folder / "pasted", PasteOptions(count=8))
    small, root, rng = md.open_dataset(folder / "pasted", "train"), folder / "large", random.Random(0)
    records = list(small.records())
    manifest = msgspec.structs.replace(small.manifest, splits={"train": count})
    write_file(root / MANIFEST, msgspec.json.encode(manifest))
    write_file(records_path(root, "train"), b"")
    with records_path(root, "train").open("wb") as file:
        for number in range(count):
            model = records[number % len(records)]
            # Doubts are scattered, so that each tile of a page has its own image to decode.
            pastes = tuple(
                msgspec.structs.replace(p, oddness=round(rng.uniform(0, 0.6), 5)) for p in model.pastes
            )
            record = msgspec.structs.replace(model, id=f"street_{number:06}", pastes=pastes)
            file.write(msgspec.json.encode(record) + b"\n")
            for link, target in zip(sample_paths(root, record), sample_paths(small.root, model), strict=True):
                if target.exists():
                    link_file(link, target)
    return root


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise SystemExit("This needs Chromium on the PATH.")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@contextmanager
def reviewing(browser: Browser, root: Path) -> Iterator[tuple[Page, float, float]]:
    """The open page, and the seconds from the command to its URL and from there to the last picture."""
    page = browser.new_page(viewport={"width": WINDOW[0], "height": WINDOW[1]}, bypass_csp=True)
    command, start = (
        [*COMMAND, "review", str(root), "--port", "0", "--reviewer", "reviewer"],
        time.perf_counter(),
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url, started = next(iter(server.stdout or ())), time.perf_counter() - start
            page.goto(url.strip())
            yield page, started, page.wait_for_function(PAGE_SHOWN, polling=10).json_value() / 1000
        finally:
            page.close()
            server.terminate()


def key_times(page: Page, key: str, pause: int) -> tuple[float, float]:
    """The median and the longest time in milliseconds from a key press to the next painted frame."""
    times = []
    for _ in range(STEPS):
        page.wait_for_timeout(pause)
        times.append(page.evaluate(TIME_A_KEY, key))
    return round(statistics.median(times)), round(max(times))


def main(argv: list[str]) -> None:
    count = int(argv[0]) if argv else 50_000
    with workspace() as folder:
        root, starts = large_dataset(folder, count), []
        with chromium() as browser:
            with reviewing(browser, root) as (page, started, shown):
                start = time.perf_counter()
                page.locator("#notice").wait_for(state="hidden", timeout=600_000)
                starts.append(("cold", started, shown, shown + time.perf_counter() - start))
            for cache in ("index only", "warm"):
                with reviewing(browser, root) as (page, started, shown):
                    starts.append((cache, started, shown, "cached"))
            with reviewing(browser, root) as (page, _, _):
                page.wait_for_timeout(2000)
                keys = [("accept a paste, saved", *key_times(page, "a", 100))]
                page.keyboard.press("n")
                page.keyboard.press("Enter")
                keys.append((f"next sample, after {LOOK_MS} ms", *key_times(page, "n", LOOK_MS)))
                keys.append(("next sample, with no pause", *key_times(page, "n", 0)))
    print(f"{count:,} samples, in a window of {WINDOW[0]}×{WINDOW[1]}\n")
    print_table(["Cache", "Command to URL, s", "URL to first page, s", "URL to whole index, s"], starts)
    print()
    print_table(["Key", "Median, ms", "Longest, ms"], keys)
