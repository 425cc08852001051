"""Time a redraw of the explorer in headless Chromium: python benchmarks/exploring.py MODEL...

The time is the median processor time of the page's main thread for one step of a slider: the model,
every plot and figure, and the layout.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import rfann_cli as rfann

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))
from browser import ExplorerPage, start_chromium

WARM_UP_STEP_COUNT, STEP_COUNT = 5, 15
MOVE_SLIDER = """
const index = table.inputs.findIndex((x) => !x.isFrequency && !x.choices.length && x.low < x.high);
const slider = document.getElementById(`slider-${index}`);
slider.stepUp();
slider.dispatchEvent(new Event("input"));
"""


def read_task_seconds(driver):
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def measure_step(page):
    start = read_task_seconds(page.driver)
    page.run_script(MOVE_SLIDER)
    page.run_script("")
    return read_task_seconds(page.driver) - start


def main():
    with start_chromium() as driver, tempfile.TemporaryDirectory() as directory:
        for source in sys.argv[1:]:
            path = rfann.explore(source, Path(directory, "page.html"))
            page = ExplorerPage(driver, path.as_uri())
            driver.execute_cdp_cmd("Performance.disable", {})
            driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
            seconds = [measure_step(page) for _ in range(WARM_UP_STEP_COUNT + STEP_COUNT)]
            median = statistics.median(seconds[WARM_UP_STEP_COUNT:])
            print(f"{source}: {1e3 * median:.0f} ms a redraw; {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
