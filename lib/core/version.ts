import manifest from "../../package.json" with { type: "json" };

export const VERSION: string = manifest.version;

/** No image is published: users build this one from deploy/Dockerfile. */
export const DEFAULT_PICKER_IMAGE: string = `kubectl-epp:${VERSION}`;
