// Deadlines are the server's, so countdowns follow its clock when this device's is wrong.

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];
let skew = 0;

export function setClock(httpDate) {
  const difference = Date.parse(httpDate) - Date.now();
  skew = Math.abs(difference) > 5000 ? difference : 0;
}

export const secondsUntil = (moment) => (Date.parse(moment) - Date.now() - skew) / 1000;

/** Such as "3h 20m": the largest `parts` units. */
export function span(seconds, parts = 2) {
  let left = Math.max(0, Math.floor(seconds));
  const first = UNITS.findIndex(([, size]) => left >= size || size === 1);
  const words = UNITS.slice(first, first + parts).map(([unit, size]) => {
    const count = Math.floor(left / size);
    left %= size;
    return count + unit;
  });
  return words.join(" ");
}
