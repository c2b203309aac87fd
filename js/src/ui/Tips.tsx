// One tooltip for the whole widget, drawn at its root so that no scrolling table can clip it.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useMemo, useRef, useState } from "preact/hooks";

interface Tip {
  text: string;
  left: number;
  top: number;
}

const WIDTH = 280;
const Show = createContext<(target: Element | null, text?: string) => void>(() => {});

export function Tips({ children }: { children: ComponentChildren }) {
  const [tip, setTip] = useState<Tip | null>(null);
  const anchor = useRef<HTMLDivElement | null>(null);
  const show = useMemo(
    () =>
      (target: Element | null, text = "") => {
        const root = anchor.current?.getBoundingClientRect();
        const box = target?.getBoundingClientRect();
        if (!root || !box) return setTip(null);
        const left = Math.max(0, Math.min(box.left - root.left, root.width - WIDTH));
        setTip({ text, left, top: box.top - root.top - 4 });
      },
    [],
  );
  return (
    <Show.Provider value={show}>
      <div
        class="nbs-body"
        ref={anchor}
        onKeyDownCapture={(event) => event.key === "Escape" && setTip(null)}
      >
        {children}
        {tip && (
          <div
            class="nbs-tip"
            role="tooltip"
            style={{ left: `${tip.left}px`, top: `${tip.top}px` }}
          >
            {tip.text}
          </div>
        )}
      </div>
    </Show.Provider>
  );
}

/** Props that make an element explain itself on hover and focus, and to a screen reader. */
export function useTip() {
  const show = useContext(Show);
  return (text: string | undefined) => {
    if (!text) return {};
    const open = (event: Event) => show(event.currentTarget as Element, text);
    const close = () => show(null);
    return {
      "aria-description": text,
      onPointerEnter: open,
      onFocus: open,
      onPointerLeave: close,
      onBlur: close,
    };
  };
}
