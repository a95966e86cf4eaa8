// Keeps the page in step with the files, and turns keys into changes.

import { get, post, posted } from "./api.js";
import { $, clock, element, write } from "./dom.js";
import { finish } from "./finish.js";
import { want } from "./pictures.js";
import { Player } from "./player.js";
import { Queue } from "./queue.js";
import { Timeline } from "./timeline.js";

const MARKS = { success: "Success", failure: "Failure", exclude: "Left out" };
const AHEAD = 3;

const recordings = [], curves = new Map(), asked = new Set();
let state = { version: 0 };
let held = null; // Other cuts of the recording on show, which wait until the person lets go of it.
let refusal = "", unsaved = 0;
const lost = new Map(); // Why an attempt's mark was not saved, until it is marked again.

const player = new Player();
const queue = new Queue(recordings, (item) => act(() => select(item)));
const timeline = new Timeline({
  seek: (time) => player.seek(time),
  redraw: () => draw(),
  edit: (change) => {
    const target = { recording: timeline.recording.number, stamp: timeline.recording.stamp, attempt: timeline.index };
    act(() => edit({ ...change, ...target }));
  },
  pick: (index) => act(() => select(queue.find(recording().number, index))),
});
const recording = () => recordings[queue.current.number];
const attempt = () => queue.attempt(queue.current);

/** Takes in the server's answer. Only the person's `own` change may recut what they are looking at. */
function take(answer, own = false) {
  if (answer.version >= state.version) state = answer;
  for (const view of answer.recordings) {
    const known = recordings[view.number], isCurrent = view.number === queue.current?.number;
    if (view.version < ((isCurrent && held) || known)?.version) continue;
    const waits = isCurrent && !own && view.stamp !== known.stamp;
    if (isCurrent) held = waits ? view : null;
    if (!waits) recordings[view.number] = view;
  }
  queue.arrange();
  if (queue.current) draw();
  else select(queue.items[0]);
}

function release() {
  if (!held) return false;
  take({ recordings: [held] }, true);
  return true;
}

function select(item) {
  if (!item) return;
  refusal = "";
  if (item.number !== queue.current?.number) release();
  queue.current = queue.find(item.number, item.index) ?? queue.current;
  player.begin(attempt());
  draw();
  queue.current.row.scrollIntoView({ block: "nearest" });
}

/** Has the server open a recording, and fetches its curves whenever there are more. */
async function fetchDetails({ number, opened, verdicts }) {
  const known = curves.get(number) ?? [];
  if (asked.has(number) || (opened && verdicts <= known.length)) return;
  asked.add(number);
  const details = await get(`recordings/${number}?after=${known.length}`).catch(() => null);
  asked.delete(number);
  if (!details) return;
  curves.set(number, [...known, ...details.curves].sort((a, b) => a[0][0] - b[0][0]));
  take({ recordings: [details.recording] });
}

function draw() {
  const { name, task, judged, reason, start, end } = attempt(), mark = queue.markOf(queue.current);
  const { number, problem, proposed, opened } = recording();
  queue.draw();
  timeline.show(recording(), queue.current.index, curves.get(number) ?? []);
  write("#name", name);
  write("#task", opened ? [state.task ?? task, `${(end - start).toFixed(1)} s`].filter(Boolean).join(" · ") : "Opening…");
  write("#verdict b", judged ? `Judge: ${judged}` : "");
  write("#verdict p", judged ? reason + (proposed ? ". Its cuts are saved with your first change" : "") : "");
  write("#mark", MARKS[mark] ?? "");
  $("#verdict").className = judged;
  $("#mark").className = mark;
  write("#judging", state.judging ? `judging ${recordings.filter((one) => one.verdicts).length} of ${recordings.length}` : "");
  write("#saved", unsaved ? "Saving…" : lost.size ? `${lost.size} not saved` : state.undo ? "All changes saved" : "No changes yet");
  $("#saved").title = state.files.join("\n");
  write("#problem", refusal || [...lost.values()].at(-1) || state.problem);
  $("#problem").hidden = !$("#problem").textContent;
  write("#held span", held?.proposed ? `Show the judge's cuts (${held.attempts.length})` : "Its annotations have changed: show them");
  $("#held").hidden = !held;
  $("#undo").disabled = !state.undo;
  if (opened && problem) player.video.show(new Error(problem));
  fetchDetails(held ?? recording());
  for (const item of queue.coming().slice(0, AHEAD)) fetchDetails(recordings[item.number]);
}

function animate(now, before = now) {
  requestAnimationFrame((later) => animate(later, now));
  const playable = (one) => one.opened && !one.problem;
  if (!queue.current) return;
  const ahead = queue.coming().slice(0, AHEAD).filter((item) => playable(recordings[item.number]));
  const openings = ahead.map((item) => player.opening(recordings[item.number], queue.attempt(item)));
  const [endings, starts] = [0, 1].map((place) => openings.map((urls) => urls[place]));
  const own = playable(recording()) ? player.step(recording(), attempt(), Math.min(now - before, 100) / 1000) : [];
  const thumbnails = timeline.step(player.time);
  want([...own.slice(0, 2), ...endings, ...own, ...starts.slice(0, 1), ...(own.length ? thumbnails : [])]);

  const curve = curves.get(recording().number)?.findLast((one) => one[0][0] <= player.time + 1e-3);
  const point = curve?.at(-1)[0] >= player.time - 1e-3 && curve.findLast(([time]) => time <= player.time + 1e-3);
  const [, completion, judged = "", subtask] = point || [];
  const step = attempt().subtasks.findLast((one) => one.start <= player.time && player.time <= one.end);
  const level = point && judged !== "UNSURE" && `${Math.round(100 * completion)}%`;
  const text = [level, step?.text ?? subtask].filter(Boolean).join(" · ");
  if ($("#now").textContent !== judged + text) {
    $("#now").replaceChildren(judged && element("b", { className: judged }, judged), text);
  }
  write("#clock", `${clock(player.time)} / ${clock(recording().end)}`);
  write("#play span", player.playing ? "Pause" : "Play");
  write("#speed span", `${player.speed}×`);
}

/** Sends a change, and returns the answer unless it is refused. */
async function send(url, body, own, item = queue.current) {
  refusal = "";
  unsaved++;
  const answer = await post(`${url}?since=${state.version}`, body).catch((error) => error);
  unsaved--;
  if (item.unsaved === body) item.unsaved = null;
  if (body.action === "mark") lost.delete(item);
  if (!(answer instanceof Error)) {
    take(answer, own);
    return answer;
  }
  if (body.action === "mark") lost.set(item, `The mark of ${queue.attempt(item)?.name} was not saved: ${answer.message}`);
  else refusal = `Not saved: ${answer.message}`;
  draw();
}

const addressed = (change) => ({ recording: recording().number, stamp: recording().stamp, attempt: queue.current.index, ...change });
const edit = (change) => send("edit", addressed(change), true);
const atPlayhead = (action) => edit({ action, time: player.time });

/** Moves on without waiting for the save. */
function mark(value) {
  if (held?.proposed) return actions.release(); // One outcome would stand for all the attempts in it.
  const [item, next] = [queue.current, queue.coming()[0]];
  item.unsaved = addressed({ action: "mark", mark: value });
  const saving = send("edit", item.unsaved, false);
  if (next) return select(next);
  draw();
  return saving.then(() => lost.size || actions.finish());
}

const actions = {
  success: () => mark("success"),
  failure: () => mark("failure"),
  exclude: () => mark("exclude"),
  async clear() {
    if ((await edit({ action: "mark", mark: "" })) && attempt().mark) {
      refusal = "The recording or another annotations file states this outcome: mark another, or leave it out.";
      draw();
    }
  },
  start: () => atPlayhead("start"),
  end: () => atPlayhead("end"),
  split: () => atPlayhead("split"),
  join: () => atPlayhead("join"),
  async add() {
    const { time } = player;
    if (await atPlayhead("add")) select(queue.find(recording().number, recording().attempts.findIndex((one) => one.end > time)));
  },
  subtask: () => timeline.addSubtask(player.time),
  async undo() {
    await posted();
    const undone = state.undo && (await send("undo", {}, true))?.undone;
    const item = undone && (queue.find(...undone) ?? queue.find(undone[0], 0));
    $("#finish").close();
    if (item && item !== queue.current) select(item);
  },
  play: () => player.toggle(attempt()),
  faster: () => player.changeSpeed(1),
  slower: () => player.changeSpeed(-1),
  earlier: (far) => player.seek(player.time - (far ? 2 : 0.1)),
  later: (far) => player.seek(player.time + (far ? 2 : 0.1)),
  previous: () => select(queue.beside(-1)),
  next: () => select(queue.beside(1)),
  release() {
    if (release()) select(queue.mostDoubtfulCut());
  },
  finish: () => posted().then(() => finish(queue.counts, state.files)),
  back: () => $("#finish").close(),
};
const KEYS = {
  s: "success", f: "failure", x: "exclude", n: "clear", z: "undo",
  i: "start", o: "end", c: "split", j: "join", a: "add", t: "subtask",
  " ": "play", "+": "faster", "=": "faster", "-": "slower", enter: "release",
  arrowleft: "earlier", arrowright: "later", arrowup: "previous", arrowdown: "next",
};

let acting = Promise.resolve();

/** Each action waits for the cuts that the one before it made. */
function act(action) {
  acting = acting.then(action).catch((error) => {
    refusal = error.message;
    draw();
  });
}

addEventListener("keydown", (event) => {
  const name = KEYS[event.key.toLowerCase()];
  const combined = event.altKey || event.ctrlKey || event.metaKey;
  if (!name || !queue.current || timeline.busy || event.target.tagName === "INPUT") return;
  if (name !== "undo" && (combined || $("#finish").open)) return;
  if (event.target.tagName === "BUTTON" && [" ", "Enter"].includes(event.key)) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) act(() => actions[name](event.shiftKey));
});
for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = (event) => {
    if (event.detail) button.blur(); // After a click, the space bar plays.
    act(actions[button.dataset.action]);
  };
}
$("#problem").onclick = () => {
  refusal = "";
  lost.clear();
  draw();
};
$("#video").onclick = () => act(actions.play);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

requestAnimationFrame(animate);
for (;;) {
  try {
    const answer = await get(`state?since=${state.version}`);
    if (["version", "problem", "judging"].some((key) => answer[key] !== state[key])) take(answer);
  } catch (error) {
    state.problem = error.message;
    if (queue.current) draw();
  }
  await new Promise((resolve) => setTimeout(resolve, 500));
}
