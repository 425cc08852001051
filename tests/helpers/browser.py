"""Headless Chromium, with the actions of a user of the explorer."""

import os
import shutil

import numpy as np
import pytest

FLAGS = [
    "--headless",
    "--window-size=1400,1000",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
IMPORTS = """
const [{ panels }, { state, updateState }, table, downloads] = await Promise.all(
  ["#main", "#state", "#table", "#downloads"].map((name) => import(name)),
);
do await new Promise(requestAnimationFrame);
while (document.querySelector("[aria-busy=true]"));
"""


def start_chromium():
    """Return a Selenium driver, or skip the test if Chromium or its driver is not installed."""
    webdriver = pytest.importorskip("selenium.webdriver")
    browser_path, driver_path = map(shutil.which, ["chromium", "chromedriver"])
    if not (browser_path and driver_path):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver_path))


class ExplorerPage:
    def __init__(self, driver, url):
        self.driver = driver
        driver.get("about:blank")
        driver.get(url)

    def run_script(self, body):
        """Wait until the page is drawn, and run `body` with the names of IMPORTS."""
        result = self.driver.execute_script(f"return (async () => {{ {IMPORTS} {body} }})()")
        assert not self.driver.get_log("browser")
        return result

    def find_element(self, selector):
        self.run_script("")
        return self.driver.find_element("css selector", selector)

    def type_text(self, selector, text):
        """Replace the text of a field, and press Enter."""
        self.find_element(selector).send_keys(f"\ue009a\ue000{text}\ue007")

    def read_point(self):
        """Return the present value of each input, by name."""
        pairs = self.run_script("return table.inputs.map((x, i) => [x.name, state.point[i]])")
        return {name: float(value) for name, value in pairs}  # an integer would name an option

    def set_plots(self, *plots):
        self.run_script(f"updateState({{ plots: {list(plots)!r} }})")

    def read_curves(self):
        """Return each plot of curves, with the x values and the series that its chart holds."""
        charts = self.run_script(
            "return panels.filter(({ plot }) => plot.kind === 'curves')"
            ".map(({ plot, view }) => [plot, view.chart.data.map((row) => Array.from(row))])"
        )
        return [(plot, np.array(data, float)) for plot, data in charts]
