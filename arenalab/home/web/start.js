// The last of the page's modules, which are joined in the order of their names.

import { Home } from "./home.js";

new Home(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  JSON.parse(document.getElementById("home")?.textContent ?? ""),
).start();
