"""The layout of the report in headless Chromium."""

import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import wavemedoids as wm

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # Containers run as root, where the sandbox refuses to start.
    "--no-first-run",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--dump-dom",
]
WIDTHS = {"desktop": 1366, "phone": 360}
MIN_TEXT_HEIGHT, MIN_CHART_WIDTH = 10, 200
TIMEOUT_SECONDS = 120
# The report forbids scripts, so a parent page measures it in one iframe per width.
MEASUREMENT_SCRIPT = """
function measureLayout(frame) {
  const root = frame.contentDocument.documentElement;
  const selectAll = selector => [...root.querySelectorAll(selector)];
  const getBox = element => element.getBoundingClientRect();
  const isOutside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
  const overlapsNext = tick => {
    const next = tick.nextElementSibling?.querySelector("text[y]");
    return next && getBox(tick.querySelector("text")).right > getBox(next).left;
  };
  const overview = root.querySelector(".overview").parentElement;
  return {
    page_overflow: root.scrollWidth - root.clientWidth,
    overview_overflow: overview.scrollWidth - overview.clientWidth,
    min_text_height: Math.min(...selectAll("svg text").map(text => getBox(text).height)),
    min_chart_width: Math.min(...selectAll("svg[role=img]").map(svg => getBox(svg).width)),
    clipped_text: selectAll("svg text")
      .filter(text => isOutside(getBox(text), getBox(text.closest("section"))))
      .map(text => text.textContent),
    overlapping_ticks: selectAll("svg svg[x]").filter(overlapsNext).map(tick => tick.textContent),
    requests: frame.contentWindow.performance.getEntriesByType("resource").map(each => each.name),
    text: root.innerText,
  };
}
onload = () => {
  const layouts = [...document.querySelectorAll("iframe")].map(measureLayout);
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(layouts);
};
"""


def measure_layouts(report, directory):
    source = html.escape(report.read_text("utf-8"))
    frames = (f'<iframe width="{width}" srcdoc="{source}"></iframe>' for width in WIDTHS.values())
    page = directory / "measure.html"
    text = f'<!DOCTYPE html><meta charset="utf-8"><script>{MEASUREMENT_SCRIPT}</script>'
    page.write_text(text + "".join(frames), "utf-8")
    command = [CHROMIUM, *CHROMIUM_FLAGS, f"--user-data-dir={directory / 'profile'}", page.as_uri()]
    process = subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=TIMEOUT_SECONDS
    )
    match = re.search(r"<pre>(\[.*\])</pre>", process.stdout, re.DOTALL)
    assert match, process.stderr
    return dict(zip(WIDTHS, json.loads(html.unescape(match[1])), strict=True))


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_report_is_legible_at_desktop_and_phone_width(households, tmp_path):
    metadata = {"id": households.ids, "kind": households.labels, "rooms": range(len(households))}
    curves = replace(households, unit="kWh")
    result = wm.cluster_curves(curves, range(3, 6), by="profile", metadata=metadata, random_state=0)
    result.save(tmp_path / "result")
    for device, layout in measure_layouts(tmp_path / "result/report.html", tmp_path).items():
        assert layout["page_overflow"] == layout["overview_overflow"] == 0, device
        assert layout["min_text_height"] >= MIN_TEXT_HEIGHT, device
        assert layout["min_chart_width"] >= MIN_CHART_WIDTH, device
        assert layout["clipped_text"] == layout["overlapping_ticks"] == [], device
        assert layout["requests"] == [], device
        for text in (*result.group_table()["description"], "kWh per 30 minutes", "night storage"):
            assert text in layout["text"], device
