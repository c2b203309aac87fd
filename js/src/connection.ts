// One view's line to the kernel. Every message carries a ticket, which the kernel hands back in
// the `_answered` trait; until then the page shows the message's changes over the kernel's state.
import type { AnyModel } from "@anywidget/types";

const PATIENCE_MS = 2500;
const SLIDE_MS = 200;

const isEdit = ({ type }: { type?: string }) => type === "edit";

export interface Kernel<State> {
  /** Sent at once, so that it comes before anything that the user does next. */
  set(changes: Partial<State>): void;
  /** For a drag: while the kernel is behind, only the latest value waits to be sent. */
  slide(changes: Partial<State>): void;
  send(message: object): void;
  /** Whether a change to the models is still on its way. */
  readonly editing: boolean;
}

export class Connection<State> implements Kernel<State> {
  /** The kernel has left a message unanswered for a while. */
  waiting = false;
  /** The kernel was stopped or restarted, or the widget comes from saved state. */
  gone: boolean;
  private unanswered: { ticket: string; type?: string; changes?: Partial<State> }[] = [];
  private held: Partial<State> | null = null;
  private patience?: ReturnType<typeof setInterval>;
  private rest?: ReturnType<typeof setTimeout>;

  constructor(
    private model: AnyModel,
    el: HTMLElement,
    private changed: () => void,
  ) {
    this.gone = el.classList.contains("jupyter-widgets-disconnected");
  }

  get pending(): Partial<State> {
    return Object.assign({}, ...this.unanswered.map(({ changes }) => changes), this.held);
  }

  get editing() {
    return !this.gone && this.unanswered.some(isEdit);
  }

  open() {
    this.model.on("change:_answered", this.hear);
    // ipywidgets fires this when the kernel restarts.
    this.model.on("comm_live_update", this.lose);
    this.probe();
  }

  close() {
    this.model.off("change:_answered", this.hear);
    this.model.off("comm_live_update", this.lose);
    this.release();
    clearInterval(this.patience);
  }

  set = (changes: Partial<State>) => this.send({ changes });

  slide = (changes: Partial<State>) => {
    if (!this.unanswered.length) return this.set(changes);
    this.held = { ...this.held, ...changes };
    clearTimeout(this.rest);
    this.rest = setTimeout(this.release, SLIDE_MS);
    this.changed();
  };

  send = (message: { type?: string; changes?: Partial<State> }) => {
    this.release();
    const ticket = Math.random().toString(36).slice(2);
    this.unanswered.push({ ...message, ticket });
    if (this.unanswered.length === 1) this.patience = setInterval(this.wonder, PATIENCE_MS);
    try {
      if (!this.gone) this.model.send({ ...message, ticket });
    } catch {
      // JupyterLab throws once the kernel has been shut down or has died.
      this.lose();
    }
    if (message.changes || isEdit(message)) this.changed();
  };

  private lose = () => {
    this.gone = true;
    this.changed();
  };

  private probe = () => this.send({ type: "ping" });

  private wonder = () => {
    if (this.gone) return clearInterval(this.patience);
    this.waiting = true;
    this.probe();
    this.changed();
  };

  private release = () => {
    const { held } = this;
    this.held = null;
    if (held) this.set(held);
  };

  private hear = () => {
    const ticket = this.model.get("_answered");
    const at = this.unanswered.findIndex((message) => message.ticket === ticket);
    const answered = this.unanswered.splice(0, at + 1);
    if (!answered.length) return;
    clearInterval(this.patience);
    if (this.unanswered.length) this.patience = setInterval(this.wonder, PATIENCE_MS);
    else this.release();
    if (answered.some(isEdit) || answered.some(({ changes }) => changes && !("_view" in changes))) {
      this.model.set("_changes", ticket);
      this.model.save_changes();
    }
    this.waiting = false;
    this.changed();
  };
}
