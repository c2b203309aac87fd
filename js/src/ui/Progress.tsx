import { useEffect } from "preact/hooks";

export interface Work {
  working: string | null;
  progress: number;
  stoppable: boolean;
  stopped: boolean;
  turn: number;
}

interface Props {
  status: Work;
  /** How far unfinished work has come, such as "3 of 25 repeats". */
  done?: string | null;
  silent: boolean;
  waiting: boolean;
  send(message: object): void;
}

/** Shows long work, and drives it: the kernel does one slice each time that it is asked. */
export function Progress({ status, done, silent, waiting, send }: Props) {
  const working = silent ? null : status.working;
  const stopped = silent ? !!status.working || status.stopped : status.stopped && !working;
  useEffect(() => {
    if (working) send({ type: "step", turn: status.turn });
  }, [send, working, status.turn]);
  if (!(working || stopped || waiting)) return null;
  return (
    <div class="nbs-progress">
      {waiting && <span role="status">Waiting for the kernel to be free…</span>}
      {working && (
        <span>
          {done ?? `${working}…`}
          <progress aria-label={working} value={status.progress} />
        </span>
      )}
      {working && status.stoppable && (
        <button type="button" onClick={() => send({ type: "stop" })}>
          Stop
        </button>
      )}
      {stopped && <span role="status">{done ? `Stopped at ${done}` : "Stopped"}</span>}
      {stopped && !silent && (
        <button type="button" onClick={() => send({ type: "run" })}>
          Resume
        </button>
      )}
    </div>
  );
}
