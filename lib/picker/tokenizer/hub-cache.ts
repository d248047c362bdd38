// The Hub's standard cache layout, so that a volume can be shared with, or filled by, any other client.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { HubFile } from "./hub.ts";

const SNAPSHOT_PATH = /\/models--([\w.-]{1,200})\/snapshots\/([0-9a-f]{40})\/?$/;

/** The repository and commit that a path is named after, if it is a snapshot in such a cache. */
export function snapshotAt(path: string): { repository: string; commit?: string } | undefined {
  const [, folder, commit] = SNAPSHOT_PATH.exec(path) ?? [];
  return folder ? { repository: folder.replace("--", "/"), commit } : undefined;
}

/** One repository's folder. Its name must have passed `isRepositoryId`. */
export class HubCache {
  readonly folder: string;

  constructor(root: string, repository: string) {
    this.folder = join(root, `models--${repository.replace("/", "--")}`);
  }

  /** The commit that a branch or tag was last seen at. */
  commitOf(revision: string): string | undefined {
    if (/^[0-9a-f]{40}$/.test(revision)) return revision;
    const ref = join(this.folder, "refs", revision);
    return existsSync(ref) ? readFileSync(ref, "utf8").match(/^[0-9a-f]{40}\b/)?.[0] : undefined;
  }

  snapshot(commit: string): string {
    return join(this.folder, "snapshots", commit);
  }

  isKnownAbsent(commit: string, file: string): boolean {
    return existsSync(join(this.folder, ".no_exist", commit, file));
  }

  /** Records a download, or with undefined that the commit has no such file. */
  store(commit: string, file: string, content: HubFile | undefined): void {
    if (!content) {
      place(join(this.folder, ".no_exist", commit, file), (path) => writeFileSync(path, ""));
      return;
    }
    const blob = join(this.folder, "blobs", etagOf(content));
    const link = join(this.snapshot(commit), file);
    place(blob, (path) => writeFileSync(path, content.bytes, { flush: true }));
    place(link, (path) => symlinkSync(relative(dirname(link), blob), path));
  }

  setCommit(revision: string, commit: string): void {
    if (this.commitOf(revision) === commit) return;
    place(join(this.folder, "refs", revision), (path) => writeFileSync(path, commit));
  }
}

/** Worked out from the content, so that no header's text becomes a path. */
function etagOf({ bytes, isLarge }: HubFile): string {
  if (isLarge) return Bun.SHA256.hash(bytes, "hex");
  return new Bun.SHA1().update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
}

/** Renames into place, so that replicas on one volume never see half a file, and need no lock. */
function place(path: string, create: (temporary: string) => void): void {
  const temporary = `${path}.${crypto.randomUUID()}.incomplete`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    create(temporary);
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
}
