// Figures about the data, for people. The data's own numbers are never formatted.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
// Swedish writes dates and times as ISO 8601 does.
const local = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

export function counted(count: number, noun: string): string {
  return `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function compact(value: number): string {
  return short.format(value);
}

export function bytes(count: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), 3);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 1) return `${Math.max(Math.round(milliseconds), 0)} ms`;
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** In the browser's zone, with its date unless that is today's, and as exact as steps of this length call for. */
export function moment(time: number, step = 0): string {
  const [date = "", clock = ""] = local.format(time).split(" ");
  if (step >= 86_400_000) return date;
  const exact = step >= 60_000 ? clock.slice(0, 5) : clock;
  return local.format().startsWith(date) ? exact : `${date} ${exact}`;
}
