// Numbers and times as people read them. Times are RFC 3339 in UTC, and `now` is the worker's, in milliseconds.

export const count = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 }).format;

export const amount = (value) => (value < 0.01 && value > 0 ? "< 0.01" : value < 10 ? rough(value) : count(value));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const spaced = (code) => code.replaceAll("_", " ");
export const clock = (time) => time.slice(11, 19);

// With the date, unless that is today's.
export function moment(time, now) {
  const today = time.slice(0, 10) === new Date(now).toISOString().slice(0, 10);
  return `${today ? "" : `${time.slice(0, 10)} `}${time.slice(11, 16)}`;
}

export function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${count(Math.floor(seconds / size))}\u00a0${unit}`;
}

export function relative(time, now) {
  const age = now - Date.parse(time);
  if (Math.abs(age) < 1000) return "just now";
  return age < 0 ? `in ${duration(-age)}` : `${duration(age)} ago`;
}
