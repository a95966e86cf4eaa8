// The curve, the states and the subtasks, with the handles that move an attempt's ends and its subtasks'.

import { drawCurves, over, runs } from "./curves.js";
import { $, clamp, clock, element } from "./dom.js";
import { Screen, have, stillUrl } from "./pictures.js";

const GAP = 0.1; // The shortest attempt or subtask, in seconds.
const TICKS = [0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const THUMBNAILS = 8;

export class Timeline {
  strip = Array.from({ length: THUMBNAILS }, () => new Screen($("#strip").appendChild(element("canvas"))));
  /** Set while something is dragged or typed, when nothing may be redrawn from outside. */
  busy = false;

  /** `on` has seek(time), edit(change), pick(attempt's index) and redraw(). */
  constructor(on) {
    this.on = on;
    $("#lanes").onpointerdown = (event) => this.#press(event);
    $("#lanes").addEventListener("wheel", (event) => this.#zoom(event), { passive: false });
    $("#overview").onclick = (event) => {
      const { start, end, attempts } = this.recording;
      const time = start + share(event, $("#overview")) * (end - start);
      const index = attempts.findIndex((one) => one.start <= time && time < one.end);
      if (index >= 0 && index !== this.index) on.pick(index);
      else on.seek(time);
    };
  }

  show(recording, index, curves) {
    if (this.busy) return;
    const attempt = structuredClone(recording.attempts[index]);
    const key = [recording.number, index, recording.opened, recording.attempts.length].join();
    const points = curves.flat().filter(([time]) => attempt.start <= time && time <= attempt.end);
    const guessed = runs(points, 3, attempt.end).filter((one) => one.text);
    this.guess = !attempt.subtasks.length && attempt.doubt !== null && guessed.length > 0;
    if (this.guess) attempt.subtasks = guessed.map(({ text, start, end }) => ({ text, start, end }));
    Object.assign(this, { recording, index, curves, attempt });
    if (key !== this.key || attempt.start < this.from || attempt.end > this.to) {
      const margin = Math.max((attempt.end - attempt.start) / 5, 2);
      this.#view(attempt.start - margin, attempt.end + margin);
    }
    this.key = key;
    this.#draw();
  }

  /** Moves the playhead, and returns the thumbnails that stand in for a curve. */
  step(time) {
    const width = this.to - this.from;
    if (!this.busy && time !== this.time && (time < this.from || time > this.to)) {
      this.#view(time - width / 5, time + (width * 4) / 5);
      this.#draw();
    }
    this.time = time;
    $("#playhead").style.left = `${this.#percent(time)}%`;
    const at = (place) => stillUrl(this.recording, this.from + ((place + 0.5) * width) / THUMBNAILS, 240);
    const urls = this.curves.length || this.recording.verdicts ? [] : this.strip.map((_, place) => at(place));
    this.strip.forEach((screen, place) => screen.show(have(urls[place])));
    return urls;
  }

  /** Asks for the name of a subtask that ends at this time, or that starts there if one is under way. */
  addSubtask(time) {
    const { subtasks, start, end } = this.attempt;
    const place = subtasks.filter((one) => one.start < time).length;
    const before = subtasks[place - 1];
    const within = before?.end > time;
    const step = within ? { start: time, end: before.end } : { start: before?.end ?? start, end: Math.min(time, end) };
    if (step.end - step.start < GAP) return;
    if (within) before.end = time;
    subtasks.splice(place, 0, { ...step, text: "" });
    this.#draw();
    this.#rename(place);
  }

  #view(from, to) {
    const { start, end } = this.recording;
    const width = Math.min(to - from, end - start);
    this.from = clamp(from, start, end - width);
    this.to = this.from + width;
  }

  #percent = (time) => (100 * (time - this.from)) / (this.to - this.from || 1);
  #timeAt = (event) => this.from + share(event, $("#lanes")) * (this.to - this.from);

  #over = (...given) => over(this.#percent, ...given);

  #draw() {
    const { recording, attempt, from, to } = this;
    const blocks = recording.attempts.map((one, index) => {
      const block = element("i", { className: one.mark, title: one.name });
      const [left, width] = [one.start - recording.start, one.end - one.start];
      const whole = (recording.end - recording.start) / 100;
      Object.assign(block.style, { left: `${left / whole}%`, width: `${width / whole}%` });
      block.toggleAttribute("aria-current", index === this.index);
      return block;
    });
    $("#overview").replaceChildren(...blocks);
    $("#overview").hidden = !blocks[1] && to - from >= recording.end - recording.start - GAP;
    this.#drawCurves();
    const tick = TICKS.find((one) => (to - from) / one < 12) ?? 86400;
    const ticks = Array.from({ length: 13 }, (_, count) => (Math.ceil(from / tick) + count) * tick);
    $("#ticks").replaceChildren(...ticks.map((at) => this.#over("span", at, at, { textContent: clock(at, +(tick < 1)) })));
    $("#ends").replaceChildren(
      this.#over("i", from, attempt.start),
      this.#over("i", attempt.end, to),
      ...["start", "end"].map((edge) => this.#over("b", attempt[edge], attempt[edge], { edge, title: `Drag the ${edge}` })),
    );
    const steps = attempt.subtasks.flatMap((one, step) => [
      this.#over("span", one.start, one.end, { step, textContent: one.text, title: one.text, className: this.guess ? "guess" : "" }),
      one.start > (attempt.subtasks[step - 1]?.end ?? -1) ? this.#over("b", one.start, one.start, { step, edge: "start" }) : "",
      this.#over("b", one.end, one.end, { step, edge: "end" }),
    ]);
    $("#subtasks").replaceChildren(...(steps.length ? steps : [element("em", {}, "No subtasks")]));
  }

  #drawCurves() {
    const reach = (this.to - this.from) / 4;
    const seen = this.curves.map((curve) => curve.filter(([time]) => this.from - reach < time && time < this.to + reach));
    const stride = Math.ceil(seen.flat().length / 3000);
    const curves = seen.map((curve) => curve.filter((_, place) => place % stride === 0)).filter((curve) => curve.length);
    drawCurves(curves, this.#percent);
  }

  #press(event) {
    if (this.busy || event.button) return;
    event.preventDefault();
    const { edge, step } = event.target, lanes = $("#lanes");
    if (!edge && step !== undefined) return this.#rename(step);
    let moved = false;
    lanes.setPointerCapture(event.pointerId);
    lanes.onpointermove = (later) => {
      moved ||= Math.abs(later.clientX - event.clientX) > 2;
      if (moved) this.on.seek(edge ? this.#drag(edge, step, this.#timeAt(later)) : this.#timeAt(later));
    };
    lanes.onlostpointercapture = () => {
      lanes.onpointermove = lanes.onlostpointercapture = null;
      this.busy = false;
      if (!edge || !moved) return this.on.redraw();
      const { subtasks, [edge]: time } = this.attempt;
      this.on.edit(step === undefined ? { action: edge, time } : { action: "subtasks", subtasks });
    };
    this.busy = true;
    this.on.seek(edge ? (this.attempt.subtasks[step] ?? this.attempt)[edge] : this.#timeAt(event));
  }

  /** Moves an edge as far towards a time as its neighbours allow. Subtasks that touch go on touching. */
  #drag(edge, step, time) {
    const ofAttempt = step === undefined, { attempt, recording } = this;
    const [all, place, outer] = ofAttempt ? [recording.attempts, this.index, recording] : [attempt.subtasks, step, attempt];
    const [own, before, after] = [ofAttempt ? attempt : all[place], all[place - 1], all[place + 1]];
    const touching = !ofAttempt && edge === "end" && after?.start === own.end;
    const latest = touching ? after.end - GAP : (after?.start ?? outer.end);
    own[edge] = edge === "start" ? clamp(time, before?.end ?? outer.start, own.end - 2 * GAP) : clamp(time, own.start + 2 * GAP, latest);
    if (touching) after.start = own.end;
    this.#draw();
    return own[edge];
  }

  /** An empty name gives the subtask's time to the one before it. */
  #rename(step) {
    const { subtasks } = this.attempt, own = subtasks[step], old = own.text;
    const input = this.#over("input", own.start, own.end, { value: old, maxLength: 500, placeholder: "Name this subtask" });
    if (!input) return;
    input.style.left = `min(${input.style.left}, 100% - 220px)`;
    input.onkeydown = (event) => {
      if (event.key === "Escape") input.value = old;
      if (!event.isComposing && (event.key === "Escape" || event.key === "Enter")) input.blur();
    };
    input.onblur = () => {
      this.busy = false;
      input.onblur = null;
      own.text = input.value.trim();
      if (own.text === old) return this.on.redraw();
      if (!own.text && subtasks[step - 1]?.end === own.start) subtasks[step - 1].end = own.end;
      this.on.edit({ action: "subtasks", subtasks: subtasks.filter((one) => one.text) });
    };
    this.busy = true;
    this.on.seek(this.time);
    $("#subtasks").append(input);
    input.focus();
    input.select();
  }

  #zoom(event) {
    event.preventDefault();
    if (this.busy) return;
    const width = this.to - this.from, sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    const wider = Math.max(width * (event.shiftKey ? 1 : 1.002 ** event.deltaY), 1);
    const from = this.#timeAt(event) - share(event, $("#lanes")) * wider + (sideways * width) / 1000;
    this.#view(from, from + wider);
    this.#draw();
  }
}

function share(event, lane) {
  const { left, width } = lane.getBoundingClientRect();
  return clamp((event.clientX - left) / width, 0, 1);
}
