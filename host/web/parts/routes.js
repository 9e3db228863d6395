// The page's own addresses.

import { useLayoutEffect, useState } from "preact/hooks";

import { path } from "../data/api.js";
import { newThread } from "../data/draft.js";

/** A new conversation has its id from the start, so that its draft outlives a reload. @param {string} bot */
export function chatLink(bot, thread = newThread()) {
  return path`#/chat/${bot}/${thread}`;
}

/** The parts of the address, such as `["chat", bot, thread]`. @returns {string[]} */
export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  try {
    return hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}
