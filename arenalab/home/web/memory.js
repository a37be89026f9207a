// What a tab keeps over a reload: the work, and the user's file if it is small enough. Closing the tab forgets both.

/** @import { Asked } from "./types" */

const MOST_KEPT_BYTES = 4 * 2 ** 20; // browsers give a tab 5 Mi characters

/** @param {string} name */
const tabKey = (name) => `arenalab.${name} ${new URL(".", location.href).pathname}`;

/** Returns whether it is kept: a browser's storage may be full, or turned off. @param {string} name @param {string} text */
export function keepInTab(name, text) {
  try {
    sessionStorage.removeItem(tabKey(name));
    sessionStorage.setItem(tabKey(name), text);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} name */
export function keptInTab(name) {
  try {
    return sessionStorage.getItem(tabKey(name)) ?? "";
  } catch {
    return "";
  }
}

/** A file is kept as the request that opened it, and its bytes a character each. @param {Asked[]} upload */
export function keepUpload(upload) {
  const buffers = upload.flatMap(([, each]) => each);
  const isSmall = buffers.reduce((sum, each) => sum + each.byteLength, 0) <= MOST_KEPT_BYTES;
  const letters = isSmall
    ? buffers.flatMap((each) => Array.from(new Uint8Array(each), (byte) => String.fromCharCode(byte)))
    : [];
  const isKept = keepInTab("bytes", letters.join("")) && isSmall;
  return keepInTab("file", isKept ? JSON.stringify(upload.at(-1)?.[0]) : "") && isKept;
}

/** @returns {Asked[] | null} the requests that open it again */
export function keptUpload() {
  const opening = keptInTab("file");
  if (!opening) return null;
  return [
    [{ action: "upload" }, [bytesOf(keptInTab("bytes")).buffer]],
    [JSON.parse(opening), []],
  ];
}

/** @param {string} letters one for each byte */
export function bytesOf(letters) {
  return new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
}
