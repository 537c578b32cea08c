// The evidence behind "why does it wait?".

import { get } from "./api.js";
import { h } from "./dom.js";
import { appLink, muted, nodeLink } from "./parts.js";
import { amount, amounts, counted, number, resourceName } from "./units.js";

const REUSE_MS = 30_000;

let latest = {};

/** An explanation costs the scheduler more than a list, so one is kept while its `cause` stays. */
export async function explain({ namespace, name }, cause, reuseMs = REUSE_MS) {
  const key = JSON.stringify([namespace, name, cause]);
  if (latest.key !== key || Date.now() - latest.atMs > reuseMs) {
    latest = { key, atMs: Date.now(), value: await get(["explain", "pods", namespace, name]) };
  }
  return latest.value;
}

export function evidence(why) {
  const { nodes } = why;
  const nearest = nodes?.nearest;
  const sections = [
    section("What would help", why.remedies, "remedies"),
    section(`Limit of ${why.account}`, why.shortfalls.map(shortfall)),
    section("Missing gang members",
      Object.entries(why.missing_members).map(([group, count]) => `${number(count)} in task group ${group}`)),
    nodes && section(`Of ${counted(nodes.total_nodes, "node")}`,
      nodes.causes.map((cause) => [h("strong", number(cause.nodes)), ` ${cause.message}`])),
    nearest && section("Nearest miss", [[nodeLink(nearest.node), ` ${nearest.message}`]]),
    section("Who holds the room", why.holders.map(holder)),
    section("Preemption", [why.preemption].filter(Boolean)),
  ].filter(Boolean);
  return sections.length > 0 && h("div.evidence", sections);
}

function section(title, lines, kind) {
  return lines.length > 0 && h("div", { class: kind }, h("h3", title), h("ul", lines.map((line) => h("li", line))));
}

function shortfall({ resource, wanted, free, limit }) {
  const [asked, left, most] = [wanted, free, limit].map((value) => amount(resource, value));
  return `${resourceName(resource)}: ${asked} wanted, ${left} free of ${most}`;
}

function holder({ name, queue, pods, resources }) {
  const who = queue && pods ? appLink(name) : name;
  return [who, " ", muted([pods && counted(pods, "pod"), amounts(resources)].filter(Boolean).join(" · "))];
}
