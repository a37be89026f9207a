// Two things that JupyterLab does otherwise in the browser: stopping a cell, and keeping a file that a stepper opened.

const PATIENCE = 1000; // milliseconds for a cell to end by itself

/** @returns {any} */
const lab = () => /** @type {any} */ (window).jupyterapp;

/** @param {string} message @param {object} options */
function notify(message, options) {
  return lab().commands.execute("apputils:notify", { message, type: "info", options });
}

/** Python cannot be interrupted on a server of plain files, so the stop button offers what does end a cell. */
function offerARestart() {
  const session = lab().shell.currentWidget?.sessionContext;
  const restart = { label: "Restart Python", displayType: "accent", commandId: "kernelmenu:restart" };
  setTimeout(() => {
    if (session?.session?.kernel?.status !== "busy") return;
    const message =
      "In the browser, only a restart stops a running cell. Your text stays; run the cells again afterwards.";
    notify(message, { autoClose: false, actions: [restart] });
  }, PATIENCE);
}

/** In the file browser, under a name that no other file has. @param {File} file */
async function keep(file) {
  const { contents } = lab().serviceManager;
  const content = await new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",").at(-1));
    reader.readAsDataURL(file);
  });
  const stored = (/** @type {string} */ path) => contents.get(path, { format: "base64" }).catch(() => null);
  for (let number = 1; ; number++) {
    const path = `${number > 1 ? `${number}-` : ""}${file.name}`;
    const found = await stored(path);
    if (!found) await contents.save(path, { type: "file", format: "base64", content });
    if (!found || found.content === content) return path;
  }
}

/** @param {Event} event */
function keepWhatIsOpened({ target }) {
  const file = target instanceof HTMLInputElement && target.closest(".al") && target.files?.[0];
  if (!file) return;
  keep(file).then(
    (path) =>
      notify(`The file browser now has it as "${path}". Give that name to arenalab after a reload.`, {
        autoClose: 12_000,
      }),
    () => notify("This browser cannot store the file, so open it again after a reload.", { autoClose: false }),
  );
}

const waiting = setInterval(() => {
  if (!lab()) return;
  clearInterval(waiting);
  document.addEventListener("change", keepWhatIsOpened, { capture: true });
  lab().commands.commandExecuted.connect((/** @type {unknown} */ _, /** @type {{ id: string }} */ { id }) => {
    if (id.includes(":interrupt")) offerARestart();
  });
}, 200);

export {};
