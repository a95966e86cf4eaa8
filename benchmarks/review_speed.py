"""Times `egotsr review` in Chromium: opening 500 episodes, marking fifty, and seeking in a long bag.

    python -m benchmarks.review_speed [--episodes 500] [--hours 2] [--repeats 5]

The episodes are copies of the demo's video, and the bag has 30 of its frames a second, as 160-pixel JPEGs.
Opening counts from the command's start until every episode is listed and the first one's ending shows, in a
browser that is already running. A mark counts from the key until the next ending shows, at one key in 0.5 s.
Each figure is a median, in seconds. Needs playwright, and chromium on PATH.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.shard_speed import write_bag
from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.data.images import encode_jpeg
from egotsr_ros.data.sources import open_episodes

ENDING = "() => document.querySelector('#ending canvas').width > 0"
MARK = f"""async () => {{
  const start = performance.now();
  dispatchEvent(new KeyboardEvent("keydown", {{key: "s"}}));
  do await new Promise(requestAnimationFrame); while (!({ENDING})());
  return (performance.now() - start) / 1000;
}}"""


@contextmanager
def opened(browser: Browser, *arguments: str | Path) -> Iterator[tuple[Page, float]]:
    command = [sys.executable, "-m", "egotsr_ros", "review", "--no-browser", *arguments]
    with browser.new_page(viewport={"width": 1366, "height": 768}, bypass_csp=True) as page:
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                page.goto(server.stdout.readline().split()[-1])
                page.wait_for_function(ENDING, timeout=600_000)
                yield page, time.perf_counter() - start
            finally:
                server.terminate()
                server.stdout.read()


def episodes(browser: Browser, folder: Path, repeats: int, *options: str | Path) -> str:
    openings, marks = [], []
    for repeat in range(repeats):
        (folder / "annotations.csv").unlink(missing_ok=True)
        with opened(browser, folder, *options) as (page, seconds):
            openings.append(seconds)
            for _ in range(0 if repeat else 50):
                page.wait_for_timeout(500)
                marks.append(page.evaluate(MARK))
            page.get_by_text("Saving…").wait_for(state="hidden")
    return f"opens in {median(openings):.2f}, a mark takes {median(marks):.2f} (at most {max(marks):.2f})"


def bag(browser: Browser, path: Path, hours: float) -> str:
    frames = [encode_jpeg(frame.image, 160, 60) for frame in open_episodes(DEMO_EPISODE)[0].frames()]
    write_bag(path, frames, round(3600 * hours), "mcap")
    with opened(browser, path) as (page, seconds):
        box, seeks = page.locator("#plot").bounding_box(), []
        for share in (0.9, 0.2, 0.7, 0.4, 0.55, 0.1, 0.8):
            page.wait_for_timeout(500)
            page.evaluate("document.querySelector('#video canvas').width = 0")
            start = time.perf_counter()
            page.mouse.click(box["x"] + share * box["width"], box["y"] + 20)
            page.wait_for_function(ENDING.replace("ending", "video"))
            seeks.append(time.perf_counter() - start)
    return f"opens in {seconds:.2f}, a seek takes {median(seeks):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--hours", type=float, default=2, help="of the bag; 0 leaves it out")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        (folder := Path(scratch, "day")).mkdir()
        for number in range(args.episodes):
            shutil.copy(DEMO_EPISODE, folder / f"take_{number}.mp4")
        print(f"{args.episodes} episodes:", episodes(browser, folder, args.repeats))
        print("With a judge:", episodes(browser, folder, args.repeats, "--judge", DEMO_JUDGE))
        if args.hours:
            print(f"A bag of {args.hours:g} hours:", bag(browser, Path(scratch, "shift"), args.hours))


if __name__ == "__main__":
    main()
