// Line icons, each one path on a grid of 24.

const PATHS = {
  overview: "M5 20v-8M12 20V4M19 20V9",
  catalog: "M4 4h8l9 9l-8 8l-9-9zM8.5 8.5h.01",
  import: "M12 15V4M7 9l5-5 5 5M4 16v4h16v-4",
  export: "M12 4v11M7 10l5 5 5-5M4 16v4h16v-4",
  channels: "M5 19h.01M5 12a7 7 0 0 1 7 7M5 5a14 14 0 0 1 14 14",
  runs: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  trace: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  jobs: "M3 8h18v12H3zM9 8V4h6v4M3 13h18",
  suppliers: "M2 6h12v10H2zM14 9h4l4 4v3h-8M5 18a2 2 0 1 0 4 0M15 18a2 2 0 1 0 4 0",
  schedules: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3 2",
  sources: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  alerts: "M6 17v-6a6 6 0 0 1 12 0v6M4 17h16M10 21h4",
  keys: "M3 16a4 4 0 1 0 8 0a4 4 0 1 0-8 0M10 13l9-9M16 7l3 3",
  privacy: "M12 3l8 3v6c0 4-3 8-8 9c-5-1-8-5-8-9V6zM9 12l2 2 4-4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5M9 13h7M9 17h7",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.setAttribute("aria-hidden", "true");
  drawing.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return drawing;
}
