const PATHS = {
  alert: "M8 2.2 14.3 13.3H1.7zM8 6.6v3M8 11.4v.1",
  bars: "M2.5 3.5h11M2.5 8h7.5M2.5 12.5h4",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  down: "M8 3v10M4 9l4 4 4-4",
  download: "M8 2.5v7.5M4.8 7 8 10.2 11.2 7M3 13.5h10",
  edit: "M11 2.5 13.5 5 5.5 13 2.5 13.5 3 10.5z",
  histogram: "M2.5 13.5v-3M6.2 13.5v-11M9.8 13.5V6M13.5 13.5V11",
  clock: "M8 2a6 6 0 1 0 .01 0M8 5v3.2l2 1.3",
  info: "M8 2a6 6 0 1 0 .01 0M8 7.5V11M8 5.2v.1",
  lines: "M2 11.5 6 6.5l3 3L14 4",
  link: "M6.5 9.5l3-3M7.2 4.3l1-1a3.1 3.1 0 0 1 4.5 4.5l-1 1M8.8 11.7l-1 1a3.1 3.1 0 0 1-4.5-4.5l1-1",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  moon: "M13.5 9.7A6 6 0 1 1 6.3 2.5a5.2 5.2 0 0 0 7.2 7.2z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3v10L13 8z",
  plus: "M8 3v10M3 8h10",
  pulse: "M1.5 8.5h3l2-5 3 9 2-4h3",
  stop: "M4 4h8v8H4z",
  stream: "M2 5.5c2-2.2 4-2.2 6 0s4 2.2 6 0M2 10.5c2-2.2 4-2.2 6 0s4 2.2 6 0",
  sun: "M8 5.3a2.7 2.7 0 1 0 .01 0M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  table: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13",
  terminal: "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
