// The colours of roles, cells and nodes. Fills are light in both themes, so that dark text reads on them.

export const INK_ON_FILL = "#141a24";
export const DOWN_COLOUR = "#454d5e";
export const PAUSED_COLOUR = "#8671c4";

/** @type {[RegExp, string][]} */
const KNOWN_ROLES = [
  [/^(leader|primary|master|coordinator|head)$/i, "#5fd0a0"],
  [/^down$/, "#b4bac6"],
  [/^pre.?(candidate|vote)$/i, "#fbe6a2"],
  [/^candidate$/i, "#fbc55a"],
  [/^(follower|backup|replica|secondary|)$/i, "#c9d8f0"],
];

/** @param {string} role */
export function roleColour(role) {
  const known = KNOWN_ROLES.find(([pattern]) => pattern.test(role));
  if (known) return known[1];
  const hue = [...role].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 359, 7);
  return `oklch(0.83 0.1 ${hue})`;
}

/** The golden angle keeps neighbouring numbers far apart. @param {number} number */
const spreadHue = (number) => (110 + (number % 720) * 137.5) % 360;

/** @param {number} shade */
export const shadeColour = (shade) => `oklch(0.82 0.11 ${spreadHue(shade)})`;

/** @param {number} node */
export const nodeColour = (node) => `oklch(0.62 0.15 ${spreadHue(node + 1)})`;

export const theme = { paper: "", page: "", ink: "", muted: "", line: "", accent: "", danger: "", warning: "", font: "" };

export function readTheme() {
  const style = getComputedStyle(document.body);
  const colours = Object.keys(theme).map((name) => [name, style.getPropertyValue(`--${name}`)]);
  Object.assign(theme, Object.fromEntries(colours), { font: style.fontFamily });
}

/** @type {(colour: string, opacity: number) => string} */
export const faded = (colour, opacity) => colour + Math.round(opacity * 255).toString(16).padStart(2, "0");
