// Text only ever enters the page as text.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function write(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function clock(time, digits = 1) {
  const rounded = Number(time.toFixed(digits));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const seconds = (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
  return `${hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes}:${seconds}`;
}
