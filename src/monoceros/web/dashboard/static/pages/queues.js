// The queue tree, and one queue's limits and users.

import { get } from "../api.js";
import { h } from "../dom.js";
import {
  card,
  countOrDash,
  empty,
  facts,
  heading,
  link,
  meter,
  muted,
  pager,
  pill,
  search,
  table,
} from "../parts.js";
import { quota, quotaColumns, quotaLegend, statusPill } from "../quotas.js";
import { href, hrefWith } from "../route.js";
import { amount, amounts, counted, number, resourceName, resourcesOf } from "../units.js";

const PAGE = 100;

export const title = ({ query }) => query.queue ?? "Queues";

export async function load({ query }) {
  const gone = (error) => (error.status === 404 ? null : Promise.reject(error));
  const [list, chosen] = await Promise.all([
    get(["queues"], { search: query.search, offset: query.offset, limit: PAGE }),
    query.queue && get(["queues", query.queue]).catch(gone),
  ]);
  return { list, chosen };
}

export function view({ list, chosen }, { query }, overview) {
  const columns = [
    ["Queue", (queue) => name(queue, query), "name"],
    ["Status", statusPill],
    ...quotaColumns(list.items, overview),
    ["Borrowed", (queue) => amounts(queue.borrowed) || muted("–")],
    ["Applications", applications, "number"],
    [
      "Waiting",
      (queue) => h("span", { title: amounts(queue.pending) }, countOrDash(queue.pending.pods)),
      "number",
    ],
  ];
  return [
    heading("Queues", null, search(query, "Search queues")),
    chosen === null && h("div.card", { key: "gone" }, empty(`There is no queue ${query.queue}`)),
    chosen && details(chosen, query, overview),
    card(
      query.search ? "Matching queues" : "Queue tree",
      quotaLegend(),
      list.total
        ? table(
            columns,
            list.items,
            (queue) => queue.path,
            (queue) => (queue.path === chosen?.path ? "chosen" : ""),
          )
        : empty("No queue matches"),
      pager(list),
    ),
  ];
}

function name(queue, query) {
  const parts = queue.path.split(".");
  const address = hrefWith({ queue: queue.path, offset: query.offset });
  const onclick = () => scrollTo({ top: 0, behavior: "smooth" });
  return h(
    "div.branch",
    { vars: { depth: query.search ? 0 : parts.length - 1 }, class: queue.leaf ? "" : "parent" },
    h(
      "a",
      { href: address, title: queue.path, onclick },
      query.search || query.offset ? queue.path : parts.at(-1),
    ),
    queue.dynamic && pill("dynamic", "plain"),
    queue.draining &&
      pill("draining", "warning", "It is no longer configured, and takes no new applications"),
  );
}

function applications({ running_applications: running, max_applications: most }) {
  return most ? [number(running), muted(` of ${number(most)}`)] : countOrDash(running);
}

function details(queue, query, overview) {
  const figure = (field) => (name) =>
    name in queue[field] ? amount(name, queue[field][name]) : muted("–");
  const columns = [
    ["Resource", resourceName],
    ["Use", (name) => quota(queue, name, overview), "gauge wide"],
    ...Object.entries({
      Guaranteed: "guaranteed",
      Maximum: "maximum",
      Borrowed: "borrowed",
      Waiting: "pending",
    }).map(([title, field]) => [title, figure(field), "number"]),
  ];
  const names = [
    ...resourcesOf(queue.used, queue.guaranteed, queue.maximum, queue.pending),
    "pods",
  ];
  const actions = [
    statusPill(queue),
    link(href("applications", "", { queue: queue.path }), "Applications →"),
    h("a.button", { href: hrefWith({ queue: "", offset: query.offset }) }, "Close"),
  ];
  return h(
    "div.halves",
    { key: "details" },
    card(
      queue.path,
      actions,
      table(columns, names, String),
      Object.keys(queue.properties).length > 0 && facts(queue.properties),
    ),
    tenants(queue),
  );
}

function tenants({ tenants, tenant_count: count, limits }) {
  const who = ({ kind, name }) =>
    name === "*"
      ? muted(kind === "user" ? "Each other user" : "All other groups")
      : [name, " ", pill(kind, "plain")];
  const idle = limits.filter(
    ({ kind, name }) => !tenants.some((each) => each.kind === kind && each.name === name),
  );
  const rows = [
    ...tenants,
    ...idle.map((limit) => ({ ...limit, used: {}, running_applications: 0 })),
  ];
  const names = resourcesOf(...rows.flatMap((row) => [row.used, row.maximum]));
  if (rows.some((row) => "pods" in row.maximum)) names.push("pods");
  const columns = [
    ["Who", who, "name"],
    ...names.map((name) => [
      resourceName(name),
      (row) => meter(name, row.used[name], row.maximum[name]),
      "gauge",
    ]),
    ["Applications", applications, "number"],
  ];
  return card(
    "Users and groups",
    muted(
      count > tenants.length
        ? `${tenants.length} of ${number(count)}`
        : counted(limits.length, "limit"),
    ),
    rows.length
      ? table(columns, rows, (row) => `${row.kind}:${row.name}`)
      : empty("Nobody uses this queue", "It has no user or group limits."),
  );
}
