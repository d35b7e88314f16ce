// A flame graph's tree: decoding, zooming, searching and layout. Nothing here touches the page.
'use strict';

/**
 * @typedef {object} FlameNode
 * @property {number} frame
 * @property {number} total
 * @property {number} own
 * @property {number} rest Of the children that the file left out.
 * @property {FlameNode | null} parent
 * @property {FlameNode[]} children Largest first.
 * @property {number} [skipped] Only in a sum, which stands for its parent's children after this many.
 */

/**
 * @typedef {object} Box
 * @property {FlameNode} node
 * @property {number} left From 0 to 1, like the width.
 * @property {number} width
 * @property {number} depth
 * @property {Box | null} parent
 */

/**
 * @param {number[]} numbers
 * @returns {FlameNode[]} Parents first.
 */
function decodeFlame(numbers) {
  /** @type {FlameNode[]} */
  const nodes = [];
  /** @type {FlameNode[]} A node stands here once for each child that is still to come. */
  const awaiting = [];
  for (let at = 0; at < numbers.length; at += 4) {
    const [frame, childCount, own, rest] = numbers.slice(at, at + 4);
    const node = {frame, total: own + rest, own, rest, parent: awaiting.pop() || null, children: []};
    if (node.parent) node.parent.children.push(node);
    for (let i = 0; i < childCount; i++) awaiting.push(node);
    nodes.push(node);
  }
  for (let i = nodes.length - 1; i >= 0; i--) {
    const {parent, total} = nodes[i];
    if (parent) parent.total += total;
  }
  return nodes;
}

/** @param {FlameNode} node */
function isSum(node) {
  return node.skipped !== undefined;
}

/**
 * The node's smaller children as one, with those that the file left out.
 * @param {FlameNode} node
 * @param {number} skipped
 * @returns {FlameNode}
 */
function sumAfter(node, skipped) {
  const children = node.children.slice(skipped);
  const total = children.reduce((sum, child) => sum + child.total, node.rest);
  const parent = isSum(node) ? node.parent : node;
  return {frame: 0, total, own: 0, rest: node.rest, parent, children, skipped: (node.skipped || 0) + skipped};
}

/** @param {FlameNode} node */
function pathOf(node) {
  const frames = [];
  for (let at = node; at.parent; at = at.parent) frames.push(isSum(at) ? `s${at.skipped}` : at.frame);
  return frames.reverse().join('.');
}

/**
 * Follows a path as far as this tree has it.
 * @param {FlameNode} root
 * @param {string} path
 */
function followPath(root, path) {
  let node = root;
  for (const step of path.split('.')) {
    const next = /^s\d+$/.test(step) ? sumAfter(node, Number(step.slice(1))) :
      node.children.find(child => String(child.frame) === step);
    if (!next || !next.total) break;
    node = next;
  }
  return node;
}

/**
 * The value of the stacks with a matching frame, and of the sums in which more could hide.
 * @param {FlameNode} root
 * @param {(frame: number) => boolean} matches
 */
function searchFlame(root, matches) {
  const result = {found: 0, unsearched: 0};
  const pending = [root];
  for (let node; (node = pending.pop());) {
    if (node.parent && matches(node.frame)) {
      result.found += node.total;
    } else {
      result.unsearched += node.rest;
      for (const child of node.children) pending.push(child);
    }
  }
  return result;
}

/**
 * Rows of boxes, each from left to right. Children narrower than `narrowest` become one sum.
 * @param {FlameNode} zoomed
 * @param {number} narrowest
 */
function layOutFlame(zoomed, narrowest) {
  /** @type {FlameNode[]} */
  const ancestry = [];
  for (let at = /** @type {FlameNode | null} */ (zoomed); at; at = at.parent) ancestry.unshift(at);

  /** @type {Box[][]} */
  const rows = [];
  for (const node of ancestry) {
    const depth = rows.length;
    rows.push([{node, left: 0, width: 1, depth, parent: depth ? rows[depth - 1][0] : null}]);
  }
  for (;;) {
    const depth = rows.length;
    /** @type {Box[]} */
    const row = [];
    for (const parent of rows[depth - 1].filter(({node}) => !isSum(node) || node === zoomed)) {
      const wide = parent.node.children.filter(child => child.total / zoomed.total >= narrowest);
      let {left} = parent;
      for (const node of [...wide, sumAfter(parent.node, wide.length)].filter(each => each.total)) {
        row.push({node, left, width: node.total / zoomed.total, depth, parent});
        left += node.total / zoomed.total;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}
