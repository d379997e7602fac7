// Keeping a list scrolled to its end as it grows, unless the reader has scrolled up.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const SLACK = 60;

/** The ref goes on the element that scrolls, whose first child is the content. */
export function useStickyEnd<E extends HTMLElement>(): RefObject<E | null> {
  const ref = useRef<E>(null);
  useLayoutEffect(() => {
    const scroller = ref.current;
    if (!scroller?.firstElementChild) return;
    let [sticks, lastTop] = [true, 0];
    const isAtEnd = (): boolean => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < SLACK;
    scroller.onscroll = () => {
      // The content may have grown since the scroll, so only a move upwards lets go.
      sticks = isAtEnd() || (sticks && scroller.scrollTop >= lastTop);
      lastTop = scroller.scrollTop;
    };
    // What someone has just opened must stay in view.
    scroller.onclick = ({ target }) => void (sticks &&= !(target as Element).closest("summary"));
    const observer = new ResizeObserver(() => sticks && (scroller.scrollTop = scroller.scrollHeight));
    observer.observe(scroller.firstElementChild);
    observer.observe(scroller);
    return () => observer.disconnect();
  }, []);
  return ref;
}
