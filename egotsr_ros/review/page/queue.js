// The attempts in the order in which they come up, and their list.

import { $, element, write } from "./dom.js";

const SIGNS = { success: "✓", failure: "✕", exclude: "–" };

/** Those without an outcome, by doubt; then those that the judge contradicts; then the rest. */
function urgency({ mark, judged, doubt }) {
  if (!mark) return 2 + (doubt ?? (judged === "unsure" ? 1 : 0.5));
  return +(mark !== "exclude" && ["success", "failure"].includes(judged) && judged !== mark);
}

export class Queue {
  /** Each has a recording's `number`, an attempt's `index` in it, and its `row` in the list. */
  items = [];
  current = null;

  constructor(recordings, pick) {
    Object.assign(this, { recordings, pick });
  }

  attempt = (item) => this.recordings[item.number].attempts[item.index];
  markOf = (item) => item.unsaved?.mark ?? this.attempt(item).mark;
  find = (number, index) => this.items.find((item) => item.number === number && item.index === index);
  beside = (step) => this.items[this.items.indexOf(this.current) + step];

  /** Those that a mark moves on to: the ones below, and then any above that lack an outcome. */
  coming() {
    const place = this.items.indexOf(this.current);
    const open = (item) => !this.markOf(item) && !this.recordings[item.number].problem;
    return [...this.items.slice(place + 1), ...this.items.slice(0, place).filter(open)];
  }

  /** Takes in new attempts and verdicts. Nothing down to the current attempt ever moves. */
  arrange() {
    const { current } = this;
    if (current && !this.attempt(current)) {
      this.current = this.find(current.number, this.recordings[current.number].attempts.length - 1);
    }
    const listed = this.items.filter(this.attempt), counts = [];
    for (const { number } of listed) counts[number] = (counts[number] ?? 0) + 1;
    for (const { number, attempts } of this.recordings) {
      for (let index = counts[number] ?? 0; index < attempts.length; index++) {
        const item = { number, index, row: element("li", { onclick: () => this.pick(item) }) };
        listed.push(item);
      }
    }
    const below = listed.splice(listed.indexOf(this.current) + 1);
    const rank = (item) => urgency(this.attempt(item));
    below.sort((a, b) => rank(b) - rank(a) || a.number - b.number || a.index - b.index);
    this.items = [...listed, ...below];
  }

  /** Gives the current attempt's place to the most doubtful of its recording's, and returns that. */
  mostDoubtfulCut() {
    const [place, { number }] = [this.items.indexOf(this.current), this.current];
    const own = this.items.slice(place).filter((item) => item.number === number);
    const best = own.reduce((a, b) => (urgency(this.attempt(b)) > urgency(this.attempt(a)) ? b : a));
    this.items.splice(place, 0, ...this.items.splice(this.items.indexOf(best), 1));
    this.current = best;
    this.arrange();
    return best;
  }

  draw() {
    const list = $("#list"), counts = { success: 0, failure: 0, exclude: 0, "": 0 };
    const moved = this.items.length !== list.children.length || this.items.some(({ row }, at) => row !== list.children[at]);
    if (moved) list.replaceChildren(...this.items.map(({ row }) => row));
    for (const item of this.items) {
      const { name, judged } = this.attempt(item), mark = this.markOf(item);
      const note = this.recordings[item.number].problem ? "unreadable" : judged === mark ? "" : judged;
      counts[mark]++;
      item.row.toggleAttribute("aria-current", item === this.current);
      if (item.drawn === (item.drawn = [name, mark, note].join())) continue;
      item.row.replaceChildren(
        element("i", mark ? { className: mark, title: mark } : {}, SIGNS[mark] ?? ""),
        element("span", { title: name }, name),
        element("small", { className: note }, note === judged && note && note !== "unsure" ? `${note}?` : note),
      );
    }
    for (const bar of $("#tally").children) bar.style.width = `${(100 * counts[bar.className]) / this.items.length}%`;
    write("#count", `${this.items.length - counts[""]} of ${this.items.length} marked`);
    this.counts = counts;
  }
}
