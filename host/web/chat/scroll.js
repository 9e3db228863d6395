import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** How near the end, in pixels, counts as being there. */
const NEAR = 40;

/** Keeps a log at its end while it grows, unless the person has scrolled up or opened something. */
export function useFollowing() {
  const log = useRef(/** @type {HTMLElement | null} */ (null));
  const isFollowing = useRef(true);
  const [isAway, setAway] = useState(false);
  const toEnd = () => log.current?.scrollTo(0, log.current.scrollHeight);
  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (log.current);
    let top = 0;
    const gap = () => element.scrollHeight - element.scrollTop - element.clientHeight;
    const look = () => setAway(!isFollowing.current && gap() > 2 * NEAR);
    element.onscroll = () => {
      const isAtEnd = gap() < NEAR;
      if (isAtEnd || element.scrollTop < top) isFollowing.current = isAtEnd;
      top = element.scrollTop;
      look();
    };
    element.onclick = ({ target }) => {
      if (target instanceof Element && target.closest("summary, .opener"))
        isFollowing.current = element.scrollHeight <= element.clientHeight;
    };
    const sizes = new ResizeObserver(() => (isFollowing.current ? toEnd() : look()));
    [element, ...element.children].forEach((each) => sizes.observe(each));
    return () => sizes.disconnect();
  }, []);
  const follow = () => {
    isFollowing.current = true;
    toEnd();
  };
  return { log, follow, isAway };
}
