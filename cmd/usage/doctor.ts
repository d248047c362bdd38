import type { Root } from "./root.ts";

export function addDoctor(_: Root): void {}
