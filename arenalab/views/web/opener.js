// Opening a file from the reader's computer: a model, or a picture, a sound or an array to feed it.

import { button, bytesText, fill, h } from "./dom.js";

/** @import { App } from "./stepper.js" */
/** @import { Reply } from "./types" */

const CHUNK = 4 * 2 ** 20; // Jupyter's server drops the connection at a message of 10 MiB

/** @param {App} app */
export function fileOpener(app) {
  const input = h("input", { type: "file", hidden: true, "aria-label": "A model or an input to open" });
  const open = button("Open", "Open a model, or an image, a WAV or an .npy to feed it", () => input.click());
  const question = h(".al-question.al-line");
  input.onchange = async () => {
    fill(question);
    await send(input.files[0]);
    input.value = "";
  };

  /** @param {File} file */
  async function send(file) {
    if ((await upload(app, file)).failed) return;
    const ask = (/** @type {number | undefined} */ choice) => {
      fill(question);
      return app.ask("open", { name: file.name, type: file.type, choice }, { waiting: `Opening ${file.name}…` });
    };
    const reply = await ask(undefined);
    if (reply.wantsPixels)
      await pixelsOf(file).then(send, () =>
        app.kernel.say(`This browser cannot read ${file.name}. Save it as JPEG or PNG.`),
      );
    if (!reply.choices) return;
    const choices = reply.choices.map((name, choice) => button(name, name, () => ask(choice)));
    fill(
      question,
      reply.question,
      choices,
      button("✕", "Open none", () => fill(question)),
    );
  }

  function draw() {
    open.hidden = !app.model.get("controls")?.length;
    open.disabled = !app.isLive;
  }

  return { element: h("span", {}, open, input), question, draw, send };
}

/**
 * Python is told the size first, so that it can refuse a file before any of it travels.
 * @param {App} app @param {File} file @returns {Promise<Reply>}
 */
async function upload(app, file) {
  const { name, size } = file;
  let reply = await app.ask("begin upload", { name, size });
  for (let start = 0; start < size && !reply.failed; start += CHUNK) {
    const buffers = [await file.slice(start, start + CHUNK).arrayBuffer()];
    reply = await app.ask(
      "upload",
      {},
      { buffers, waiting: `Reading ${name}: ${bytesText(start)} of ${bytesText(size)}` },
    );
  }
  return reply;
}

/**
 * A picture as an .npy of (height, width, 4) bytes, for a Python that has no Pillow.
 * @param {File} file
 */
async function pixelsOf(file) {
  const bitmap = await createImageBitmap(file);
  const { width, height } = bitmap;
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(width, height).getContext("2d")
  );
  context.drawImage(bitmap, 0, 0);
  const description = `${`{'descr': '|u1', 'fortran_order': False, 'shape': (${height}, ${width}, 4), }`.padEnd(117)}\n`;
  const parts = [Uint8Array.of(0x93), "NUMPY", Uint8Array.of(1, 0, description.length, 0), description];
  return new File([...parts, context.getImageData(0, 0, width, height).data], file.name);
}
