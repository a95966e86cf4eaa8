// Plays a recording from its frames, a few seconds at a time, so that any source plays and seeks alike.

import { $, clamp } from "./dom.js";
import { Screen, framesUrl, have, stillUrl } from "./pictures.js";

const SPEEDS = [1, 2, 4, 8];
const SIDE = clamp(Math.round((screen.width * devicePixelRatio) / 2.2), 480, 1280);

export class Player {
  video = new Screen($("#video canvas"), $("#video p"));
  ending = new Screen($("#ending canvas"), $("#ending p"));
  time = 0;
  speed = 2;
  playing = false;

  /** Plays another attempt from its start. */
  begin(attempt) {
    this.video.show();
    this.ending.show();
    Object.assign(this, { time: attempt.start, playing: true, sought: null });
  }

  seek(time) {
    Object.assign(this, { time, playing: false });
  }

  toggle(attempt) {
    if (!this.playing && this.time === attempt.end) this.time = attempt.start;
    this.playing = !this.playing;
  }

  changeSpeed(step) {
    this.speed = SPEEDS.at((SPEEDS.indexOf(this.speed) + step) % SPEEDS.length);
  }

  /** What to have at hand when an attempt comes up: its ending, and its first seconds. */
  opening(recording, attempt) {
    return [stillUrl(recording, attempt.end, SIDE, true), this.#chunk(recording, attempt.start)];
  }

  /** Moves on by some seconds of the wall clock, draws, and returns the pictures that it needs. */
  step(recording, attempt, seconds) {
    const [ending] = this.opening(recording, attempt);
    this.ending.show(have(ending));
    const stop = this.time <= attempt.end ? attempt.end : recording.end;
    this.time = clamp(this.time, recording.start, recording.end);
    if (this.playing && have(this.#chunk(recording, this.time))) {
      this.time = Math.min(this.time + seconds * this.speed, stop);
      this.playing = this.time < stop;
    }
    const chunks = [0, 1, 2].map((ahead) => this.#chunk(recording, this.time, ahead));
    const frames = have(chunks[0]);
    const near = Array.isArray(frames) ? frames.findLast(([time]) => time <= this.time + 1e-3)?.[1] : frames;
    if (this.playing) {
      if (near) this.video.show(near);
      return [ending, ...chunks];
    }
    // While the playhead is dragged, each still that was asked for is shown before the next is.
    const exact = stillUrl(recording, this.time, SIDE, this.time === attempt.end);
    const picture = have(exact) ?? near ?? have(this.sought);
    if (picture) this.video.show(picture);
    if (!this.sought || have(this.sought)) this.sought = exact;
    return [ending, this.sought, ...(have(exact) ? [chunks[0]] : [])];
  }

  #chunk(recording, time, ahead = 0) {
    const seconds = Math.max(this.speed, 2);
    const last = Math.floor(recording.end / seconds);
    const start = Math.min(Math.floor(time / seconds) + ahead, last) * seconds;
    return framesUrl(recording, start, seconds, 30 / seconds, SIDE);
  }
}
