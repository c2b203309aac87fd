"""Notebook servers on loopback, and a Chromium that can reach nothing else."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
THEMES = {"light": "JupyterLab Light", "dark": "JupyterLab Dark"}
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/extensionmanager-extension/plugin": {"enabled": False},
}

# Only a failure waits this long, so it can allow for a slow, busy machine.
_PATIENCE_MS = 120_000
expect.set_options(timeout=_PATIENCE_MS)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


def offline_page(browser, width=1280, height=1400, scale=1):
    """A page that records errors, and requests for anything but loopback, in `page.faults`."""
    context = browser.new_context(
        viewport={"width": width, "height": height},
        device_scale_factor=scale,
        permissions=["clipboard-read", "clipboard-write"],
    )
    context.set_default_timeout(_PATIENCE_MS)
    page = context.new_page()
    page.faults = []

    def refuse(route):
        page.faults.append(f"request for {route.request.url}")
        route.abort()

    context.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:", "blob:")), refuse)
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.faults.append(line.text))
    return page


def environment(home, checkout=True):
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    folders |= {f"JUPYTERLAB_{kind}_DIR": str(home / kind) for kind in ("SETTINGS", "WORKSPACES")}
    for name, values in _SETTINGS.items():
        file = home / "SETTINGS" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    own = {"IPYTHONDIR": str(home / "ipython"), "XDG_CONFIG_HOME": str(home / "xdg")}
    return os.environ | folders | own | {"PYTHONPATH": str(ROOT) if checkout else ""}


@contextmanager
def serving(home, arguments, python=sys.executable, checkout=True):
    """Run `python -m arguments` with `{port}` filled in, and give its address once it answers."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    command = [python, "-m", *(part.replace("{port}", str(port)) for part in arguments)]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=home, env=environment(home, checkout), stdout=log, stderr=log
        )
        try:
            _wait_for(port, server, home)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait(30)


def _wait_for(port, server, home):
    for _ in range(_PATIENCE_MS // 100):
        if server.poll() is not None:
            break
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RuntimeError((home / "server.log").read_text())


def write_notebook(path, cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata["kernelspec"] = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    nbformat.write(notebook, path)


@contextmanager
def jupyter(home, application="jupyterlab", **options):
    token = secrets.token_hex(16)
    name = {"jupyterlab": "LabApp", "notebook": "JupyterNotebookApp"}[application]
    arguments = [
        *(application, "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port={port}"),
        f"--IdentityProvider.token={token}",
        f"--{name}.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
    ]
    with serving(home, arguments, **options) as address:
        yield Server(home, address, token, application)


class Server:
    def __init__(self, home, address, token, application):
        self.home, self.address, self.token, self._application = home, address, token, application

    def open(self, page, *cells):
        """A new notebook in a workspace of its own, with all its cells run."""
        name = secrets.token_hex(4)
        write_notebook(self.home / f"{name}.ipynb", cells)
        place = f"lab/workspaces/{name}/tree" if self._application == "jupyterlab" else "notebooks"
        page.goto(f"{self.address}/{place}/{name}.ipynb?token={self.token}")
        notebook = Notebook(page, self.home / f"{name}.ipynb")
        notebook.wait_for_kernel()
        if self._application == "jupyterlab":
            page.evaluate("jupyterapp.shell.collapseLeft()")
        # Not awaited, since a test may want to act while a cell is running.
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        return notebook

    def stop_kernels(self):
        for session in json.loads(self._call("GET", "sessions")):
            self._call("DELETE", f"sessions/{session['id']}")

    def _call(self, method, path):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(
            f"{self.address}/api/{path}", headers=headers, method=method
        )
        with urllib.request.urlopen(request) as response:
            return response.read()


class Notebook:
    _KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"

    def __init__(self, page, path):
        self.page = page
        self.path = path
        self.saved_forms = page.locator(".nbs-saved")
        self.widgets = page.locator(".nbs")
        self.widget = self.widgets.first

    def wait_for_kernel(self):
        self.page.wait_for_function(f"{self._KERNEL}?.connectionStatus === 'connected'")
        self.page.evaluate(
            f"async () => {{ await jupyterapp.restored; await {self._KERNEL}.info }}"
        )

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments]
        )

    def python(self, code):
        """Run code in the kernel, and return what it prints."""
        script = f"""async (code) => {{
            let text = "";
            const future = {self._KERNEL}.requestExecute({{ code }});
            future.onIOPub = ({{ content }}) => {{ text += content.text ?? content.evalue ?? "" }};
            await future.done;
            return text.trim();
        }}"""
        return self.page.evaluate(script, code)

    def start(self, code):
        """Run code in the kernel, without waiting for it."""
        self.page.evaluate(f"code => void {self._KERNEL}.requestExecute({{ code }})", code)

    def save(self):
        """The outputs in the file, a list for each cell."""
        # A round trip, so that whatever the kernel was sending has arrived.
        self.python("")
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return [cell.outputs for cell in nbformat.read(self.path, 4).cells]

    def restart(self):
        self.page.evaluate(f"{self._KERNEL}.restart()")

    def reload(self):
        self.page.reload()
        self.wait_for_kernel()

    def theme(self, name):
        if self.page.locator("body").get_attribute("data-jp-theme-name") != THEMES[name]:
            self.command("apputils:change-theme", theme=THEMES[name])
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", THEMES[name])
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


def settle(widget):
    """Wait until the page shows the answer to its last request."""
    expect(widget.locator('[aria-busy="true"], .nbs-waiting, progress')).to_have_count(0)


def open_tab(widget, name):
    tab = widget.get_by_role("tab", name=name, exact=True)
    if tab.get_attribute("aria-selected") != "true":
        tab.click()
    expect(tab).to_have_attribute("aria-selected", "true")
    settle(widget)
    return widget.get_by_role("tabpanel")
