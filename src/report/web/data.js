// Unpacks the page's data, and names what is in it.
'use strict';

/** @type {Map<string, Promise<any>>} */
const unpacked = new Map();

/**
 * @param {string} id
 * @returns {Promise<any>}
 */
function unpack(id) {
  const known = unpacked.get(id);
  if (known) return known;

  const text = atob(byId(id).textContent || '');
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const gunzip = new (/** @type {any} */ (window).DecompressionStream)('gzip');
  const data = new Response(/** @type {ReadableStream} */ (new Response(bytes).body).pipeThrough(gunzip)).json();
  unpacked.set(id, data);
  return data;
}

/** @param {string} path */
function fileName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** @typedef {{name: string, file: string, line: number, module: string, role: string}} Frame */

/**
 * @param {Page} page
 * @param {number} number
 * @returns {Frame}
 */
function frameOf(page, number) {
  if (!number) return {name: '(no stack)', file: '', line: 0, module: '', role: 'library'};
  const [name, file, line, module, role] = page.frames[number - 1];
  const {texts} = page;
  return {name: texts[name], file: texts[file], line, module: texts[module], role: texts[role]};
}

/**
 * "file.c:12", or else the module, unless the name has said that already.
 * @param {Frame} frame
 */
function frameWhere(frame) {
  if (frame.file) return fileName(frame.file) + (frame.line ? `:${frame.line}` : '');
  return frame.name.startsWith(`${fileName(frame.module)}+0x`) ? '' : fileName(frame.module);
}

/** @param {Frame} frame */
function frameLabel(frame) {
  return h('span', {class: `frame ${frame.role}`, title: `${frame.name}\n${frame.file || frame.module}`},
    h('span', {class: 'name'}, frame.name), ' ', h('span', {class: 'faint'}, frameWhere(frame)));
}

/** @param {Process} process */
function processIdentity(process) {
  const which = process.folded ? counted(process.folded, 'ended run') : `pid ${process.pid}`;
  return which + (process.forked ? ', forked' : '') + (process.host ? ` on ${process.host}` : '');
}

/**
 * @param {Page} page
 * @param {string} name
 */
function columnOf(page, name) {
  return page.metrics.findIndex(metric => metric.name === name);
}

/**
 * Plain text in any case, or a regular expression.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function matcherFor(query) {
  const plain = (/** @type {string} */ text) => text.toLowerCase().includes(query.toLowerCase());
  try {
    const pattern = new RegExp(query, 'i');
    return text => plain(text) || pattern.test(text);
  } catch (notAPattern) {
    return plain;
  }
}

/**
 * @param {string} label
 * @param {() => void} update Called when the query in the URL has changed.
 */
function searchBox(label, update) {
  const box = h('input', {
    'id': 'search', 'type': 'search', 'placeholder': `${label}  ( / )`, 'aria-label': label,
    'value': stateOf('search'), 'spellcheck': 'false', 'autocomplete': 'off',
    'input': () => {
      remember({search: box.value});
      update();
    },
  });
  return box;
}
