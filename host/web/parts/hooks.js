/** @import { Observable } from "../data/observable.js" */
import { useEffect, useLayoutEffect, useMemo, useReducer, useState } from "preact/hooks";

import { Polled } from "../data/polled.js";

/** @returns {() => void} What draws the component again. */
function useRedraw() {
  const [, redraw] = useReducer((count) => count + 1, 0);
  return () => redraw(undefined);
}

/** @template {Observable} T @param {T} source @returns {T} */
export function useObserved(source) {
  const redraw = useRedraw();
  useLayoutEffect(() => source.subscribe(redraw), [source]);
  return source;
}

/** @param {string} route @param {number} [every] @returns {Polled<any>} */
export function usePolled(route, every = 1000) {
  const polled = useMemo(() => new Polled(route, every), [route, every]);
  useLayoutEffect(() => polled.start(), [polled]);
  return useObserved(polled);
}

/**
 * A listing of which the person can ask for more, as far as one page of the API goes.
 * @param {string} route @param {number} step @param {number} [every]
 */
export function useListing(route, step, every) {
  const polled = usePolled(`${route}?limit=${step}`, every);
  const limit = Number(polled.route.split("=").pop());
  const more = () => {
    polled.route = `${route}?limit=${Math.min(limit * 3, 1000)}`;
    return polled.refresh();
  };
  return { value: polled.value, error: polled.error, more: limit < 1000 ? more : undefined };
}

/** The time, which draws the component again once a second. */
export function useNow() {
  const redraw = useRedraw();
  useEffect(() => {
    const timer = setInterval(redraw, 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

/** Does one thing at a time, and remembers why the last one failed. */
export function useAction() {
  const [{ isBusy, error }, set] = useState({ isBusy: false, error: "" });
  /** @param {() => Promise<unknown>} work */
  async function run(work) {
    if (isBusy) return;
    set({ isBusy: true, error: "" });
    const failure = await work().then(
      () => "",
      (error) => error.message,
    );
    set({ isBusy: false, error: failure });
  }
  return { isBusy, error, run };
}
