// Fetches pictures, the most urgent first, and draws them.

import { ask } from "./api.js";

const AT_ONCE = 2, KEPT = 200;
const cache = new Map(), loading = new Set();

/** Returns a still's blob, a list of [time, blob], an error, or nothing yet. */
export const have = (url) => cache.get(url);

/** Starts on the first of these that are missing. What is no longer wanted is never asked for. */
export function want(urls) {
  for (const url of urls) {
    const kept = cache.get(url);
    if (cache.delete(url)) cache.set(url, kept);
    else if (loading.size < AT_ONCE && !loading.has(url)) load(url);
  }
}

async function load(url) {
  loading.add(url);
  try {
    const response = await ask(url);
    cache.set(url, url.includes("/still?") ? await response.blob() : (await response.json()).map(decode));
  } catch (error) {
    cache.set(url, error);
  }
  loading.delete(url);
  if (cache.size > KEPT) cache.delete(cache.keys().next().value);
}

function decode([time, base64]) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return [time, new Blob([bytes], { type: "image/jpeg" })];
}

export const stillUrl = (recording, time, side, before = false) =>
  `recordings/${recording.number}/still?time=${time.toFixed(4)}&side=${side}${before ? "&before" : ""}`;

export const framesUrl = (recording, start, seconds, rate, side) =>
  `recordings/${recording.number}/frames?start=${start}&end=${start + seconds}&rate=${rate}&side=${side}`;

export class Screen {
  constructor(canvas, note) {
    Object.assign(this, { canvas, note, shown: null, busy: false });
  }

  /** Without a picture it is blanked at once, so that none is ever seen under another attempt's name. */
  async show(picture = null) {
    if (picture === this.shown || (this.busy && picture instanceof Blob)) return;
    this.shown = picture;
    if (this.note) this.note.textContent = picture?.message ?? "";
    if (!(picture instanceof Blob)) {
      this.canvas.width = 0;
      return;
    }
    this.busy = true;
    const bitmap = await createImageBitmap(picture).finally(() => (this.busy = false));
    if (picture === this.shown) {
      Object.assign(this.canvas, { width: bitmap.width, height: bitmap.height });
      this.canvas.getContext("2d").drawImage(bitmap, 0, 0);
    }
    bitmap.close();
  }
}
