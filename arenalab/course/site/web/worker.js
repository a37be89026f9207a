// The home page's Python: Pyodide with only the packages that its session imports. home/web/relay.js talks to it.

const PACKAGES = `arenalab comm flatbuffers ipywidgets jinja2 lazy-loader markupsafe numpy pygments tflite threadpoolctl
  traitlets typing-extensions`.split(/\s+/);

// Most of the wait is imports. IPython and anywidget only tie a widget to a notebook, so empty modules stand in for them.
const START = `
import gc, sys, types

gc.disable()
for name in ("IPython", "IPython.display", "IPython.core.interactiveshell"):
    sys.modules[name] = module = types.ModuleType(name)
    module.get_ipython = module.display = module.clear_output = module.InteractiveShell = lambda: None
sys.modules["anywidget"] = module = types.ModuleType("anywidget")
module.AnyWidget = __import__("ipywidgets").DOMWidget

from arenalab.course.examples import example
from arenalab.home.session import PageSession

gc.freeze()
gc.enable()
session = PageSession(example, send)
lambda message: session.receive(message if isinstance(message, str) else message.to_bytes())
`;

async function start() {
  const { loadPyodide } = await import(new URL("pyodide.mjs", import.meta.url).href);
  const python = await loadPyodide({ packages: PACKAGES });
  python.globals.set("send", (/** @type {string} */ message) => postMessage(message));
  const receive = python.runPython(START);
  self.onmessage = ({ data }) => receive(data);
  postMessage(JSON.stringify({ isReady: true }));
}

start().catch(reportError); // as an event, which the page hears
