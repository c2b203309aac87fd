import { useLayoutEffect, useRef } from "preact/hooks";

function scrollingParent(element: Element): Element | null {
  const parent = element.parentElement;
  if (!parent) return document.scrollingElement;
  const scrolls =
    parent.scrollHeight > parent.clientHeight &&
    /auto|scroll/.test(getComputedStyle(parent).overflowY);
  return scrolls ? parent : scrollingParent(parent);
}

/** A ref for an element that stays put under the pointer when the text `above` it changes. */
export function useSteady(above: string) {
  const ref = useRef<HTMLDivElement | null>(null);
  const top = () => ref.current?.getBoundingClientRect().top ?? 0;
  const before = ref.current?.matches(":hover") ? top() : null;
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    element.style.marginTop = "";
    if (before === null || Math.abs(top() - before) < 1) return;
    scrollingParent(element)?.scrollBy({ top: top() - before, behavior: "instant" });
    // At the top of the notebook there is nothing to scroll back over.
    element.style.marginTop = `${Math.max(0, before - top())}px`;
  }, [above]);
  return ref;
}
