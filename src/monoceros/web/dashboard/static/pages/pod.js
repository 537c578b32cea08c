// One pod's explanation, as `monoceros explain` gives it.

import { h } from "../dom.js";
import { evidence, explain } from "../explanation.js";
import {
  appLink,
  card,
  facts,
  heading,
  nodeLink,
  queueLink,
  statePill,
  timeline,
} from "../parts.js";
import { amounts } from "../units.js";

export const title = ({ name }) => name;
export const load = ({ name, query: { namespace = "default" } }) =>
  explain({ name, namespace }, namespace, name);

export function view(why) {
  const summary = facts({
    Application:
      why.application && (why.queue ? appLink(why.application, why.namespace) : why.application),
    Queue: why.queue && queueLink(why.queue),
    Namespace: why.namespace,
    User: why.user,
    Request: amounts(why.request),
    Node: why.node && nodeLink(why.node),
  });
  return [
    heading([`Pod ${why.name} `, statePill(why.state)]),
    h("section.card", { key: "facts" }, summary),
    h(
      "div.split.lopsided",
      { key: "split" },
      card(
        why.blocker === "none" ? "Where it is" : "Why it waits",
        null,
        h("p.answer", why.summary),
        evidence(why),
      ),
      card("History", null, timeline(why.history)),
    ),
  ];
}
