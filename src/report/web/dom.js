// Builds elements. Strings only ever become text nodes or attribute values, never markup.
'use strict';

/** @typedef {Record<string, string | number | boolean | ((event: any) => void)>} Attributes */
/** @typedef {Node | string | null | false} Child */

/**
 * A function is a listener for the event of that name. False leaves an attribute out.
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has lost its element "${id}"`);
  return element;
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} children
 */
function panel(title, aside, ...children) {
  return h('section', {class: 'panel'},
    h('div', {class: 'panel-head'}, h('h2', {}, title), h('div', {class: 'faint'}, aside)), ...children);
}

/**
 * @param {number} part
 * @param {number} whole
 */
function bar(part, whole) {
  return h('span', {class: 'bar'}, h('span', {style: `width:${whole ? 100 * part / whole : 0}%`}));
}

const COLOUR_COUNT = 7;

/**
 * The colours of charts. Past the last, everything is grey.
 * @param {number} index
 */
function colourOf(index) {
  return index >= 0 && index < COLOUR_COUNT ? `var(--colour-${index})` : 'var(--colour-rest)';
}

/** @param {string} colour */
function swatch(colour) {
  return h('span', {class: 'swatch', style: `background:${colour}`});
}
