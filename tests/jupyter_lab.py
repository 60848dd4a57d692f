"""Starts `workbench lab` on loopback and drives it with Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

PATIENCE_MS = 180_000
CHROMIUM = shutil.which("chromium")
# Every cell stays in the page, and JupyterLab asks nothing of the internet.
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
OFFLINE = (
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
)


@contextmanager
def serve(scratch):
    """Yields the server's address with its token; the notebooks are in scratch/notebooks."""
    folders = ("CONFIG_DIR", "RUNTIME_DIR", "DATA_DIR")
    environment = os.environ | {f"JUPYTER_{name}": str(scratch / name) for name in folders}
    environment["IPYTHONDIR"] = str(scratch / "ipython")
    for name, values in SETTINGS.items():
        path = scratch / f"CONFIG_DIR/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex(16)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", *OFFLINE]
    options += ["--expose-app-in-browser", f"--IdentityProvider.token={token}"]
    command = [sys.executable, "-m", "workbench", "lab", f"--folder={scratch / 'notebooks'}"]
    log = scratch / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--", *options], env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not list(scratch.glob("RUNTIME_DIR/jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        port = json.loads(next(scratch.glob("RUNTIME_DIR/jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/{{}}?token={token}"
    finally:
        server.terminate()
        server.wait()


@contextmanager
def browser_page(width=1300, height=900):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


def run_notebook(page, address, name):
    page.goto(address.format(name))
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
    )
    page.evaluate("jupyterapp.shell.collapseLeft()")
    page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
