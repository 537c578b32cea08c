// The address after `#` holds the page and all its filters, so that every view can be linked to.

import { queryString } from "./api.js";

export function current() {
  const [, path, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [section, ...rest] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search));
  return { section, name: decode(rest.join("/")), query };
}

export function href(section, name = "", query = {}) {
  return `#/${section}${name && `/${encodeURIComponent(name)}`}${queryString(query)}`;
}

/** The present address with some filters changed. Any change goes back to a list's first page. */
export function hrefWith(changes) {
  const { section, name, query } = current();
  return href(section, name, { ...query, offset: "", ...changes });
}

/** Changes filters without filling the browser's history. */
export const setQuery = (changes) => location.replace(hrefWith(changes));

/** Asks for the page to be drawn again, after a change that is not in the address. */
export const redraw = () => dispatchEvent(new Event("redraw"));

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
