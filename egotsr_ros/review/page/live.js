// The page of `egotsr watch`.

import { ask, get } from "./api.js";
import { drawCurves, over } from "./curves.js";
import { $, element, write } from "./dom.js";
import { Screen } from "./pictures.js";

const SIGNS = { success: "✓", failure: "✕", unsure: "?" };
const COUNTS = { success: "successes", failure: "failures", unsure: "unsure" };
const TICK = 15, PATIENCE = 3000;
const screen = new Screen($("#video canvas"));
const percent = (share) => `${Math.round(100 * share)}%`;
let listed;

function showProgress(progress) {
  const { instruction, valid, state, status, completion, subtask, subtask_index, subtask_count } = progress;
  write("#name", instruction);
  write("#task", valid && subtask ? `${subtask_index + 1} of ${subtask_count}: ${subtask}` : "");
  showVerdict(state, valid ? percent(completion) : "", status);
}

function showVerdict(state, figure = "", status = "") {
  $("#verdict").className = $("#video").className = state;
  write("#verdict b", `${state} ${figure}`);
  write("#verdict p", status);
}

function showCurve({ now, seconds, points }) {
  const place = (time) => 100 + (100 * (time - now)) / seconds;
  drawCurves([points], place);
  const ticks = Array.from({ length: seconds / TICK + 1 }, (_, count) => count * TICK);
  const label = (ago) => over(place, "span", now - ago, now - ago, { textContent: ago ? `-${ago} s` : "now" });
  $("#ticks").replaceChildren(...ticks.map(label));
}

function showAttempts(attempts) {
  if (attempts[0]?.attempt_id === listed) return;
  listed = attempts[0].attempt_id;
  const total = Object.values(COUNTS).reduce((sum, name) => sum + attempts[0][name], 0);
  for (const [outcome, name] of Object.entries(COUNTS)) {
    write(`#${name}`, `${attempts[0][name]}`);
    $(`#tally .${outcome}`).style.width = percent(attempts[0][name] / total);
  }
  const row = ({ outcome, start, end, reason, furthest }) =>
    element(
      "li",
      { title: reason },
      element("i", { className: outcome }, SIGNS[outcome]),
      element("span", {}, new Date(1000 * start).toLocaleTimeString()),
      element("small", { className: outcome }, `${percent(furthest)} in ${Math.round(end - start)} s`),
    );
  $("#list").replaceChildren(...attempts.map(row));
}

/** Once the command is silent, nothing on the page may look current. */
async function showState() {
  try {
    const state = await get("state", { signal: AbortSignal.timeout(PATIENCE) });
    if (state.progress) showProgress(state.progress);
    showCurve(state);
    showAttempts(state.attempts);
    $("#problem").hidden = true;
  } catch (error) {
    showVerdict("STOPPED");
    write("#task", "");
    write("#problem", error.message);
    $("#problem").hidden = false;
  }
}

async function showPicture() {
  if (document.hidden) return;
  await ask("picture").then(async (response) => screen.show(await response.blob()), () => {});
}

async function repeat(work, milliseconds) {
  for (;;) await Promise.all([work(), new Promise((resolve) => setTimeout(resolve, milliseconds))]);
}

repeat(showState, 200);
repeat(showPicture, 100);
