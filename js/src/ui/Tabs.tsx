import type { ComponentChildren } from "preact";
import { useUniqueId } from "./fields";

interface Props {
  tabs: [key: string, label: string][];
  open: string | null;
  onOpen(key: string): void;
  children?: ComponentChildren;
}

/** Moves the focus among the elements that match, in a ring. */
export function moveFocus(event: KeyboardEvent, selector: string, back: string, forward: string) {
  const shift = event.key === forward ? 1 : event.key === back ? -1 : 0;
  const all = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(selector)];
  const at = all.indexOf(event.target as HTMLElement);
  if (!shift || at < 0) return;
  event.preventDefault();
  all.at((at + shift) % all.length)?.focus();
}

export function Tabs({ tabs, open, onOpen, children }: Props) {
  const id = useUniqueId();
  return (
    <>
      <div
        class="nbs-tabs"
        role="tablist"
        aria-label="Views"
        onKeyDown={(event) => moveFocus(event, "button", "ArrowLeft", "ArrowRight")}
      >
        {tabs.map(([key, label], at) => (
          <button
            key={key}
            id={`${id}-${key}`}
            type="button"
            role="tab"
            aria-selected={key === open}
            tabIndex={key === open || (open === null && at === 0) ? 0 : -1}
            onClick={() => onOpen(key)}
          >
            {label}
          </button>
        ))}
      </div>
      {open !== null && (
        <div class="nbs-panel" role="tabpanel" aria-labelledby={`${id}-${open}`}>
          {children}
        </div>
      )}
    </>
  );
}
