// The last page: what was decided, and the commands that use it.

import { get } from "./api.js";
import { $, element, write } from "./dom.js";

export async function finish({ success, failure, exclude, "": open }, files) {
  write("#finish h2", open ? `${open} still without an outcome` : "Every attempt is marked");
  write("#summary", `${success} succeeded, ${failure} failed, ${exclude} left out. Changes go to ${files.join(", ")}.`);
  $("#steps").replaceChildren();
  $("#finish").showModal();
  const { steps } = await get("next");
  $("#steps").replaceChildren(...steps.flatMap(({ title, note, command }) => {
    const copy = element("button", {}, "Copy");
    copy.onclick = () => navigator.clipboard.writeText(command).then(() => (copy.textContent = "Copied"));
    const words = command.split(/( )/).map((word) => (word === " " ? word : element("span", {}, word)));
    return [element("h3", {}, title), element("p", {}, note), element("div", {}, element("pre", {}, ...words), copy)];
  }));
}
