// A draft's way to the server. One that the server does not take comes back.

/** @import { Conversation } from "../data/conversation.js" */
/** @import { Draft } from "../data/draft.js" */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { freshId } from "../data/api.js";
import {
  attachments,
  contentOf,
  emptyDraft,
  isEmpty,
  joined,
  keepInFlight,
  loadDraft,
  saveDraft,
  takeInFlight,
} from "../data/draft.js";
import { link } from "../data/link.js";

/** @param {Conversation} conversation */
export function useWriting(conversation) {
  const [draft, setDraft] = useState(() => loadDraft(conversation.id));
  const [inFlight, setInFlight] = useState(0);
  const [refusal, setRefusal] = useState("");
  const isShown = useRef(true);
  useLayoutEffect(() => () => void (isShown.current = false), []);
  const { id, isLoaded, turn } = conversation;
  useLayoutEffect(() => {
    const save = () => saveDraft(id, draft, isLoaded && !turn);
    save();
    // Another tab on this conversation may have replaced it since.
    const again = () => isEmpty(draft) || !link.token || save();
    addEventListener("pagehide", again);
    return () => removeEventListener("pagehide", again);
  }, [draft, isLoaded]);
  useLayoutEffect(() => {
    if (!isLoaded || inFlight > 0) return;
    const taken = new Set(conversation.transcript.messages(id).map((message) => message.id));
    const lost = takeInFlight(id).filter((sent) => !taken.has(sent.id));
    if (lost.length > 0)
      setDraft((draft) => lost.reduceRight((draft, sent) => joined(sent, draft), draft));
  }, [isLoaded]);

  /** @param {(draft: Draft) => Partial<Draft>} change */
  const edit = (change) => setDraft((draft) => ({ ...draft, ...change(draft), id: freshId() }));
  /** @param {Iterable<File> | null | undefined} chosen */
  const attach = (chosen) => {
    const files = [...(chosen ?? [])];
    if (files.length > 0) {
      setRefusal("");
      attachments(files, draft.files).then(
        (parts) => edit(({ files }) => ({ files: [...files, ...parts] })),
        (error) => setRefusal(error.message),
      );
    }
    return files.length > 0;
  };
  const send = async () => {
    if (isEmpty(draft)) return;
    const forget = keepInFlight(id, draft);
    setDraft(emptyDraft());
    setRefusal("");
    setInFlight((count) => count + 1);
    await conversation.send(draft.id, contentOf(draft)).then(forget, (error) => {
      // With the composer gone, it stays kept until the conversation is opened again.
      if (!isShown.current) return;
      setDraft((now) => joined(draft, now));
      setRefusal(`Not sent: ${error.message}. Your message is kept here.`);
      forget();
    });
    setInFlight((count) => count - 1);
  };
  return { draft, refusal, isSending: inFlight > 0, edit, attach, send };
}
