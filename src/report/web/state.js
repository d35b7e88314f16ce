// The view lives in the URL's fragment, so that a link, a reload and the Back button all keep it.
'use strict';

/** @param {string} key */
function stateOf(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) || '';
}

/**
 * The address of the present view with these changes. An empty value is the default.
 * @param {Record<string, string>} changes
 */
function linkTo(changes) {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value) state.set(key, value);
    else state.delete(key);
  }
  return `#${state}`;
}

/** @param {Record<string, string>} changes */
function go(changes) {
  location.hash = linkTo(changes);
}

/**
 * Notes a change that is already on the screen, with no step in the history.
 * @param {Record<string, string>} changes
 */
function remember(changes) {
  history.replaceState(null, '', linkTo(changes));
  byId('view').dataset.drawn = location.hash;
}

/**
 * A link that changes part of the view, and keeps what the rest is by the time it is followed.
 * @param {Record<string, string>} changes
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function link(changes, attributes, ...children) {
  const refresh = () => {
    anchor.href = linkTo(changes);
  };
  const anchor = h('a', {...attributes, href: linkTo(changes), pointerdown: refresh, click: refresh}, ...children);
  return anchor;
}
