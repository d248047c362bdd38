import type { Root } from "./root.ts";

export function addViews(_: Root): void {}
