import { computed, signal } from "@preact/signals";
import { stored } from "./stored";

type Theme = "light" | "dark";

const query = matchMedia("(prefers-color-scheme: dark)");
const prefersDark = signal(query.matches);
query.addEventListener("change", () => {
  prefersDark.value = query.matches;
});

const system = computed<Theme>(() => (prefersDark.value ? "dark" : "light"));
const chosen = stored<Theme | null>("localStorage", "theme", null);

export const theme = computed(() => chosen.value ?? system.value);
theme.subscribe((name) => {
  document.documentElement.style.colorScheme = name;
});

/** Going back to the system's theme also goes back to following it. */
export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  chosen.value = other === system.value ? null : other;
}
