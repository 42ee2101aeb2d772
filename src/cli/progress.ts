import { truncate } from '../text/escape.js';

// A quick run shows nothing, and a long one is redrawn a few times a second.
const FIRST_DRAW_MS = 400;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\u001b[K';

/** One line on stderr that says how far a long run has come. Silent unless stderr is a terminal. */
export class Progress {
  private readonly enabled = process.stderr.isTTY && process.env.TERM !== 'dumb';
  private nextDraw = performance.now() + FIRST_DRAW_MS;
  private drawn = false;

  /** Cheap enough to call for every item: `describe` runs only when the line is due. */
  update(describe: () => string): void {
    if (!this.enabled || performance.now() < this.nextDraw) return;
    this.nextDraw = performance.now() + REDRAW_MS;
    this.drawn = true;
    process.stderr.write(CLEAR_LINE + truncate(describe(), (process.stderr.columns || 80) - 1));
  }

  /** Call it before printing anything else. */
  clear(): void {
    if (this.drawn) process.stderr.write(CLEAR_LINE);
    this.drawn = false;
  }
}
